//! A Lua with no files, processes or sockets and with a limit on its memory, whose errors name their line and their bot.

use std::cell::Cell;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mlua::chunk::ChunkMode;
use mlua::state::{GcGenParams, GcMode};
use mlua::{
    Error, FromLuaMulti, Function, HookTriggers, IntoLuaMulti, Lua, LuaOptions, LuaString, StdLib, Table,
    Value, Variadic, VmState,
};
use serde::{Deserialize, Serialize};

use super::json;
use super::watchdog::Whereabouts;
use crate::os::Secret;
use crate::programs::quote;

/// For a worker, and for each of its bots.
const MOST_MEMORY_BYTES: (usize, usize) = (128 << 20, 256 << 10);
/// The line that runs is noted this often.
const INSTRUCTIONS_A_LOOK: u32 = 200;
const MOST_PRINTED_LINES: u32 = 1000;
const MOST_PRINTED_VALUES: usize = 100;
/// What reads a file, or can load code that is not text.
const WITHHELD: [&str; 3] = ["dofile", "loadfile", "load"];
const MISSED_GLOBALS: [&str; 7] = ["io", "os", "require", "debug", "dofile", "loadfile", "load"];

/// A script's text, which is known to compile.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Source {
    name: String,
    text: String,
}

impl Source {
    pub(in crate::targets) fn compile(file: &str, text: String) -> Result<Self, String> {
        // Lua cuts a long name short.
        let name = file.rsplit('/').next().unwrap_or(file);
        let name = name[..name.floor_char_boundary(50)].into();
        let source = Self { name, text: if text.starts_with("#!") { format!("--{text}") } else { text } };
        source.function(&Lua::new()).map_err(|error| quote(None, cause_of(&error).0.as_bytes()))?;
        Ok(source)
    }

    pub(in crate::targets) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn function(&self, lua: &Lua) -> mlua::Result<Function> {
        lua.load(&self.text).set_name(format!("={}", self.name)).set_mode(ChunkMode::Text).into_function()
    }
}

pub(super) struct Sandbox {
    pub lua: Lua,
    name: String,
    password: Option<Secret>,
    most_bytes: usize,
    whereabouts: Arc<Whereabouts>,
}

impl Sandbox {
    /// `on_stuck` gets the message for a call that does not return, on another thread.
    pub fn new(
        source: &Source,
        bots: usize,
        password: Option<Secret>,
        on_stuck: impl FnOnce(String) + Send + 'static,
    ) -> mlua::Result<Self> {
        let libraries = StdLib::TABLE | StdLib::STRING | StdLib::MATH | StdLib::UTF8 | StdLib::COROUTINE;
        let lua = Lua::new_with(libraries, LuaOptions::new())?;
        let (name, most_bytes) = (source.name.clone(), MOST_MEMORY_BYTES.0 + MOST_MEMORY_BYTES.1 * bots);
        WITHHELD.into_iter().try_for_each(|name| lua.globals().raw_remove(name))?;
        lua.globals().set("print", printer(&lua, name.clone(), password.clone())?)?;
        lua.globals().set("setmetatable", without_finalizers(&lua)?)?;
        lua.globals().set("json", json::library(&lua)?)?;
        lua.set_memory_limit(most_bytes)?;
        // A decoded message is garbage at once, and is freed while it is still in the cache.
        lua.gc_set_mode(GcMode::Generational(GcGenParams::default().minor_multiplier(10)));

        let whereabouts = Arc::<Whereabouts>::default();
        let noted = whereabouts.clone();
        lua.set_global_hook(
            HookTriggers::new().every_nth_instruction(INSTRUCTIONS_A_LOOK),
            move |_, debug| {
                debug.current_line().inspect(|line| noted.line.store(*line, Relaxed));
                Ok(VmState::Continue)
            },
        )?;
        let file = name.clone();
        whereabouts.watch(move |it| {
            let what =
                "a call has not returned for seconds; look for an endless loop at this line or after it";
            on_stuck(format!("{file}:{}: {what}{}", it.line.load(Relaxed), whose(it)))
        })?;
        Ok(Self { lua, name, password, most_bytes, whereabouts })
    }

    pub fn silence(&self) -> mlua::Result<()> {
        self.lua.globals().set("print", self.lua.create_function(|_, ()| Ok(()))?)
    }

    /// Calls a function that begins at that line, for the bot with that id.
    pub fn call<T: FromLuaMulti>(
        &self,
        (function, first_line): (&Function, usize),
        bot: usize,
        arguments: impl IntoLuaMulti,
    ) -> mlua::Result<T> {
        self.whereabouts.during(bot, first_line, || function.call(arguments))
    }

    /// For an error of the last call.
    pub fn explain(&self, error: &Error) -> String {
        let (mut what, traceback) = cause_of(error);
        if what == "not enough memory" {
            what = format!(
                "the script holds over {} MiB; look for what grows without end",
                self.most_bytes >> 20
            );
        }
        if let Some((_, rest)) = traceback.split_once("in method '").filter(|_| what.starts_with("argument "))
        {
            what = format!("bot:{}: {what}", rest.split('\'').next().unwrap_or_default());
        }
        let place = format!("{}:", self.name);
        if !what.starts_with(&place) {
            let named = traceback
                .lines()
                .find_map(|it| it.trim().strip_prefix(&place)?.split(':').next()?.parse().ok());
            what = format!("{place}{}: {what}", named.unwrap_or(self.whereabouts.line.load(Relaxed)));
        }
        if MISSED_GLOBALS.iter().any(|name| what.ends_with(&format!("(global '{name}')"))) {
            what += "; a script has no files, clock or modules, but has `bot.now`, `bot.params` and `json`";
        }
        quote(self.password.as_ref(), what.as_bytes()) + &whose(&self.whereabouts)
    }
}

fn whose(whereabouts: &Whereabouts) -> String {
    match whereabouts.bot.load(Relaxed) {
        0 => String::new(),
        bot => format!(" (bot {bot})"),
    }
}

/// Its message, and Lua's traceback.
fn cause_of(error: &Error) -> (String, String) {
    match error {
        Error::CallbackError { traceback, cause } => (cause_of(cause).0, traceback.clone()),
        Error::RuntimeError(text) | Error::MemoryError(text) | Error::SyntaxError { message: text, .. } => {
            let (message, traceback) = text.split_once("\nstack traceback:").unwrap_or((text, ""));
            (message.into(), traceback.into())
        }
        Error::BadArgument { pos, cause, .. } => match &**cause {
            // All that takes a number is a method, whose first argument is the bot.
            Error::FromLuaConversionError { from, to, .. } if to == "f64" => {
                (format!("argument {} must be a number, and is a {from}", pos - 1), String::new())
            }
            _ => (error.to_string(), String::new()),
        },
        _ => (error.to_string(), String::new()),
    }
}

/// A finalizer would run outside any call, and so beyond the limits.
fn without_finalizers(lua: &Lua) -> mlua::Result<Function> {
    let original: Function = lua.globals().get("setmetatable")?;
    lua.create_function(move |_, (table, metatable): (Table, Option<Table>)| {
        if metatable
            .as_ref()
            .map(|it| it.raw_get::<Value>("__gc"))
            .transpose()?
            .is_some_and(|it| !it.is_nil())
        {
            return Err(Error::runtime("a script can have no __gc"));
        }
        original.call::<Table>((table, metatable))
    })
}

fn printer(lua: &Lua, name: String, password: Option<Secret>) -> mlua::Result<Function> {
    let (printed, to_text) = (Cell::new(0), lua.globals().get::<Function>("tostring")?);
    lua.create_function(move |_, values: Variadic<Value>| {
        printed.set(u32::saturating_add(printed.get(), 1));
        let line = match printed.get() {
            ..=MOST_PRINTED_LINES => {
                let word =
                    |value| Ok(quote(password.as_ref(), &to_text.call::<LuaString>(value)?.as_bytes()));
                values.iter().take(MOST_PRINTED_VALUES).map(word).collect::<mlua::Result<Vec<_>>>()?.join(" ")
            }
            next if next == MOST_PRINTED_LINES + 1 => {
                format!("no more than {MOST_PRINTED_LINES} lines are shown")
            }
            _ => return Ok(()),
        };
        _ = writeln!(std::io::stderr(), "{name}: {line}");
        Ok(())
    })
}
