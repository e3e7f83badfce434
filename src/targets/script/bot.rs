//! A loaded script, and the bots that it drives.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc;

use mlua::serde::ser::Options;
use mlua::{Function, LuaSerdeExt, LuaString, RegistryKey, Table, Value};
use serde::Serialize;

use super::memory::unguarded;
use super::methods::{Timers, Turn, methods};
use super::sandbox::{Sandbox, Source};
use crate::keys;
use crate::os::{Secret, spawn_thread};
use crate::programs::{Request, Velocity, microseconds};
use crate::protocol::{Action, Constants, Setup};
use crate::random::{Purpose, Rng, Seed};
use crate::targets::bot::{Bot, Breakdown, Cue, Effect};
use crate::targets::settings::TargetSettings;
use crate::units::Time;

#[derive(Clone, Copy)]
enum Callback {
    Open,
    Join,
    Move,
    Publish,
    Leave,
    Timer,
    Message,
}

const CALLBACKS: [&str; 7] = ["open", "join", "move", "publish", "leave", "timer", "message"];

/// Each with its first line.
type Callbacks = [Option<(Function, usize)>; CALLBACKS.len()];

/// What one worker's script is loaded with.
pub(crate) struct ScriptSpec<'s> {
    pub source: &'s Source,
    pub settings: &'s TargetSettings,
    pub password: Option<Secret>,
    pub constants: &'s Constants,
    pub seed: Seed,
    /// Its own, and the run's.
    pub bots: usize,
    pub nodes: usize,
    /// For `math.random`.
    pub first_bot: usize,
}

pub(crate) struct Script {
    sandbox: Sandbox,
    name: String,
    callbacks: Callbacks,
    /// Leads from a bot's table to all that bots have in common.
    metatable: Table,
    now: LuaString,
    turn: Rc<RefCell<Turn>>,
    seed: Seed,
}

impl Script {
    /// `on_stuck` gets the message for a call that does not return, on another thread.
    pub fn load(
        spec: &ScriptSpec<'_>,
        on_stuck: impl FnOnce(String) + Send + 'static,
    ) -> Result<Rc<Self>, String> {
        let sandbox = Sandbox::new(spec.source, spec.bots, spec.password.clone(), on_stuck)
            .map_err(|error| error.to_string())?;
        let (turn, name) = (Rc::default(), spec.source.name().to_owned());
        let prepare = || {
            let (metatable, now) = (common_part(&sandbox, spec, &turn)?, sandbox.lua.create_string("now")?);
            let seed = spec.seed.stream(Purpose::Script, spec.first_bot).below(1 << 53);
            sandbox.lua.globals().get::<Table>("math")?.get::<Function>("randomseed")?.call::<()>(seed)?;
            Ok((metatable, now))
        };
        let (metatable, now) = prepare().map_err(|error| sandbox.explain(&error))?;
        let callbacks = run_file(&sandbox, spec.source)?;
        Ok(Rc::new(Self { sandbox, name, callbacks, metatable, now, turn, seed: spec.seed }))
    }

    pub fn bot(self: &Rc<Self>, setup: &Setup) -> Result<Box<dyn Bot>, String> {
        let table = self.sandbox.lua.create_table_from([("id", setup.id.index()), ("now", 0)]);
        let table = table.and_then(|table| {
            table
                .set_metatable(Some(self.metatable.clone()))
                .and_then(|()| self.sandbox.lua.create_registry_value(table))
        });
        Ok(Box::new(ScriptBot {
            script: self.clone(),
            table: table.map_err(|error| self.sandbox.explain(&error))?,
            setup: setup.clone(),
            rng: self.seed.stream(Purpose::Scheme, setup.id.index()),
            timers: Timers::default(),
        }))
    }
}

impl Source {
    /// Runs the file as a worker would, to see that it returns the right functions.
    pub(in crate::targets) fn try_out(&self) -> Result<(), String> {
        let (source, (tell, outcome)) = (self.clone(), mpsc::channel());
        let tell_if_stuck = tell.clone();
        let load = move || {
            let sandbox = Sandbox::new(&source, 0, None, move |reason| _ = tell_if_stuck.send(Err(reason)))
                .map_err(|error| error.to_string())?;
            sandbox.silence().map_err(|error| error.to_string())?;
            run_file(&sandbox, &source).map(drop)
        };
        // One that is stuck cannot be stopped, and is left behind.
        spawn_thread("script", move || _ = tell.send(load())).map_err(|error| error.to_string())?;
        outcome.recv().map_err(|error| error.to_string())?
    }
}

fn run_file(sandbox: &Sandbox, source: &Source) -> Result<Callbacks, String> {
    let returned = source.function(&sandbox.lua).and_then(|file| sandbox.call((&file, 1), 0, ()));
    callbacks_in(&returned.map_err(|error| sandbox.explain(&error))?)
        .map_err(|reason| format!("{}: {reason}", source.name()))
}

/// With the fields of its JSON line.
fn to_lua(sandbox: &Sandbox, line: &impl Serialize) -> mlua::Result<Value> {
    sandbox.lua.to_value_with(line, Options::new().serialize_none_to_null(false))
}

fn common_part(sandbox: &Sandbox, spec: &ScriptSpec<'_>, turn: &Rc<RefCell<Turn>>) -> mlua::Result<Table> {
    let common = methods(&sandbox.lua, turn, spec.settings.transport, spec.nodes)?;
    let init: Table =
        sandbox.lua.unpack(to_lua(sandbox, &Request::init(&spec.settings.params, spec.constants))?)?;
    ["params", "constants"].into_iter().try_for_each(|key| common.set(key, init.get::<Value>(key)?))?;
    common.set("user", spec.settings.user.as_deref())?;
    common.set("password", spec.password.as_ref().map(Secret::expose))?;
    sandbox.lua.create_table_from([("__index", common)])
}

fn callbacks_in(returned: &Value) -> Result<Callbacks, String> {
    let table = returned
        .as_table()
        .ok_or("end it with `return { open = …, message = … }`, a table of its functions")?;
    let mut callbacks = <[_; 7]>::default();
    for (name, value) in table.pairs::<String, Value>().flatten() {
        let place = CALLBACKS.iter().position(|known| *known == name);
        let place = place.ok_or_else(|| keys::unknown("function", &name, CALLBACKS))?;
        let function = value.as_function().ok_or_else(|| format!("`{name}` must be a function"))?;
        callbacks[place] = Some((function.clone(), function.info().line_defined.unwrap_or(1)));
    }
    Ok(callbacks)
}

struct ScriptBot {
    script: Rc<Script>,
    /// As a plain reference, each collection of garbage would visit all bots.
    table: RegistryKey,
    setup: Setup,
    rng: Rng,
    timers: Timers,
}

impl ScriptBot {
    fn argument(&mut self, now: Time, cue: Cue<'_>) -> mlua::Result<Value> {
        let sandbox = &self.script.sandbox;
        let mut request = |action: &Action| Request::of_bots_action(action, &self.setup, now, &mut self.rng);
        match cue {
            Cue::Open(report) => to_lua(sandbox, &request(&Action::Join(report))),
            // It comes most often, and takes a third of the time this way.
            Cue::Act(Action::Move(report), Velocity { vx, vy }) => {
                let (x, y) = (report.position().x_cm(), report.position().y_cm());
                let fields =
                    [("x", x), ("y", y), ("vx", vx), ("vy", vy)].map(|(key, value)| (key, i64::from(value)));
                let at = sandbox
                    .lua
                    .create_table_from(fields.into_iter().chain([("now", microseconds(now) as i64)]))?;
                report.heading().map_or(Ok(()), |heading| at.raw_set("heading", heading.as_degrees()))?;
                Ok(Value::Table(at))
            }
            Cue::Act(action, _) => match request(action) {
                Some(Request::Publish { update, .. }) => to_lua(sandbox, &update),
                other => to_lua(sandbox, &other),
            },
            Cue::Message(bytes) => sandbox.lua.create_string(bytes).map(Value::String),
            Cue::Timer(id) => {
                self.timers.tags.remove(&id).map_or(Ok(Value::Nil), |tag| sandbox.lua.registry_value(&tag))
            }
        }
    }

    fn call(
        &mut self,
        callback: Callback,
        now: Time,
        cue: Cue<'_>,
        effects: &mut Vec<Effect>,
    ) -> mlua::Result<()> {
        let Script { sandbox, callbacks, turn, now: now_key, .. } = &*self.script.clone();
        let table: Table = sandbox.lua.registry_value(&self.table)?;
        let prepare = || table.raw_set(now_key, microseconds(now)).and_then(|()| self.argument(now, cue));
        let argument = unguarded(&sandbox.lua, prepare)??;
        let Some((function, first_line)) = &callbacks[callback as usize] else { return Ok(()) };
        turn.borrow_mut().bot = Some(table.to_pointer());
        std::mem::swap(&mut turn.borrow_mut().timers, &mut self.timers);
        let outcome = sandbox.call((function, *first_line), self.setup.id.index(), (table, argument));
        std::mem::swap(&mut turn.borrow_mut().timers, &mut self.timers);
        turn.borrow_mut().end(effects);
        outcome
    }
}

impl Bot for ScriptBot {
    fn respond(&mut self, now: Time, cue: Cue<'_>, effects: &mut Vec<Effect>) -> Result<(), Breakdown> {
        let callback = match cue {
            Cue::Open(_) => Callback::Open,
            Cue::Act(Action::Join(_), _) => Callback::Join,
            Cue::Act(Action::Move(_), _) => Callback::Move,
            Cue::Act(Action::Publish(_), _) => Callback::Publish,
            Cue::Act(Action::Leave, _) => Callback::Leave,
            Cue::Act(Action::Start | Action::Object(_), _) => return Ok(()),
            Cue::Timer(_) => Callback::Timer,
            Cue::Message(_) => Callback::Message,
        };
        self.call(callback, now, cue, effects)
            .map_err(|error| Breakdown::Run(self.script.sandbox.explain(&error)))
    }

    fn why_unconnected(&self, was_answered: bool) -> String {
        let what = if was_answered { "the server answered, but" } else { "no message came, and" };
        format!("{what} {} did not call bot:connected()", self.script.name)
    }
}
