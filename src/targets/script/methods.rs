//! What a script's bot can do.

use std::cell::RefCell;
use std::ffi::c_void;
use std::rc::Rc;

use mlua::{Error, FromLuaMulti, Lua, RegistryKey, Table, Value};
use rustc_hash::FxHashMap;

use crate::ids::NodeId;
use crate::programs::sighting;
use crate::protocol::Sighting;
use crate::targets::bot::{Effect, Statement};
use crate::targets::lines::{own_position, published};
use crate::targets::transport::Transport;
use crate::units::Span;

/// These two are for one call.
const MOST_DEEDS: usize = 100_000;
const MOST_BYTES: usize = 16 << 20;
const MOST_TIMERS: usize = 1000;
const SHORTEST_TIMER: Span = Span::from_millis(1);
const LONGEST_DATAGRAM: usize = 65_507;

/// The tags of a bot's timers that have not fired.
#[derive(Default)]
pub(super) struct Timers {
    pub tags: FxHashMap<u32, RegistryKey>,
    last: u32,
}

/// What the call that is running has done so far.
#[derive(Default)]
pub(super) struct Turn {
    /// Its bot's table.
    pub bot: Option<*const c_void>,
    pub timers: Timers,
    effects: Vec<Effect>,
    sightings: Vec<Sighting>,
    is_snapshot: bool,
    deeds: usize,
    bytes: usize,
}

impl Turn {
    /// All that it has shown counts as one picture.
    pub fn end(&mut self, effects: &mut Vec<Effect>) {
        effects.append(&mut self.effects);
        let is_snapshot = std::mem::take(&mut self.is_snapshot);
        if is_snapshot || !self.sightings.is_empty() {
            effects.push(Effect::Say(Statement::Show { sightings: self.sightings.to_vec(), is_snapshot }));
            self.sightings.clear();
        }
        (self.bot, self.deeds, self.bytes) = (None, 0, 0);
    }

    fn say(&mut self, statement: Statement) -> Result<(), String> {
        self.effects.push(Effect::Say(statement));
        Ok(())
    }

    fn bytes(&mut self, value: &Value, name: &str) -> Result<Vec<u8>, String> {
        let bytes = value.as_string().ok_or_else(|| needs(name, "a string", value))?.as_bytes();
        self.bytes += bytes.len();
        (self.bytes <= MOST_BYTES)
            .then(|| bytes.to_vec())
            .ok_or_else(|| "one call has sent over 16 MiB".into())
    }

    fn text(&mut self, value: &Value, name: &str) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.bytes(value, name)?).into())
    }

    fn send(&mut self, data: &Value, transport: Transport, is_text: bool) -> Result<(), String> {
        let bytes = self.bytes(data, "data")?;
        match transport {
            Transport::Udp if bytes.len() > LONGEST_DATAGRAM => {
                Err("a datagram has at most 65,507 bytes".into())
            }
            Transport::WebSocket if is_text && str::from_utf8(&bytes).is_err() => {
                Err("a WebSocket text must be UTF-8; use bot:send_binary".into())
            }
            Transport::Tcp | Transport::Udp | Transport::WebSocket => {
                self.effects.push(Effect::Send { bytes, is_text });
                Ok(())
            }
        }
    }

    fn timer(&mut self, lua: &Lua, after: Number, tag: Value) -> Result<(), String> {
        let Timers { tags, last } = &mut self.timers;
        let after = Span::from_secs_f64(number(after, "after")? / 1e6);
        if after < SHORTEST_TIMER {
            return Err("`after` is in microseconds, and must be at least 1000".into());
        } else if tags.len() == MOST_TIMERS {
            return Err(format!("a bot can have {MOST_TIMERS} timers at a time"));
        }
        *last = last.wrapping_add(1);
        tags.insert(*last, lua.create_registry_value(tag).map_err(|error| error.to_string())?);
        self.effects.push(Effect::Timer { after, id: *last });
        Ok(())
    }
}

#[cold]
fn needs(name: &str, kind: &str, value: &Value) -> String {
    let given = match value {
        Value::Number(number) => number.to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Nil => "nil".into(),
        other => format!("a {}", other.type_name()),
    };
    format!("`{name}` must be {kind}, and is {given}")
}

/// An argument that should be a number. mlua also takes a string that holds one, as JSON's keys do, and refuses all else.
type Number = Option<f64>;

#[inline]
fn number(given: Number, name: &str) -> Result<f64, String> {
    given
        .filter(|it| it.is_finite())
        .ok_or_else(|| needs(name, "a number", &given.map_or(Value::Nil, Value::Number)))
}

#[inline]
fn whole_number<T: TryFrom<i64>>(given: Number, name: &str, kind: &str) -> Result<T, String> {
    let whole = given.filter(|it| *it as i64 as f64 == *it).and_then(|it| T::try_from(it as i64).ok());
    whole.ok_or_else(|| needs(name, kind, &given.map_or(Value::Nil, Value::Number)))
}

#[inline]
fn peer(given: Number) -> Result<NodeId, String> {
    whole_number::<u32>(given, "peer", "a bot's id").map(|id| NodeId::from_index(id as usize))
}

struct Methods<'m> {
    lua: &'m Lua,
    turn: &'m Rc<RefCell<Turn>>,
    table: Table,
}

impl Methods<'_> {
    fn add<A: FromLuaMulti>(
        &self,
        name: &'static str,
        method: impl Fn(&Lua, &mut Turn, A) -> Result<(), String> + 'static,
    ) -> mlua::Result<()> {
        let turn = self.turn.clone();
        let checked = move |lua: &Lua, (bot, arguments): (Value, A)| {
            let mut turn = turn.try_borrow_mut().map_err(|_| Error::RecursiveMutCallback)?;
            turn.deeds += 1;
            let outcome = match turn.deeds {
                _ if turn.bot != Some(bot.to_pointer()) => {
                    Err("call it with a colon, on the callback's own bot".into())
                }
                ..=MOST_DEEDS => method(lua, &mut turn, arguments),
                _ => Err("one call has done over 100,000 things; look for an endless loop".into()),
            };
            outcome.map_err(|reason| Error::runtime(format!("bot:{name}: {reason}")))
        };
        self.table.set(name, self.lua.create_function(checked)?)
    }
}

/// For a run with so many nodes.
pub(super) fn methods(
    lua: &Lua,
    turn: &Rc<RefCell<Turn>>,
    transport: Transport,
    nodes: usize,
) -> mlua::Result<Table> {
    let methods = Methods { lua, turn, table: lua.create_table()? };
    methods.add("send", move |_, turn, data: Value| turn.send(&data, transport, true))?;
    methods.add("send_binary", move |_, turn, data: Value| turn.send(&data, transport, false))?;
    methods.add("timer", |lua, turn, (after, tag): (Number, Value)| turn.timer(lua, after, tag))?;
    methods.add("close", |_, turn, reason: Value| {
        let reason =
            if reason.is_nil() { "no reason was given".into() } else { turn.text(&reason, "reason")? };
        turn.say(Statement::Closed(reason))
    })?;
    methods.add("connected", |_, turn, ()| turn.say(Statement::Connected))?;
    methods.add("deliver", move |_, turn, id: Number| {
        let event = published(whole_number(id, "id", "an update's id")?, nodes);
        turn.say(Statement::Deliver(event.map_err(|it| format!("it {}; {}", it.what, it.cure))?))
    })?;
    methods.add("show", |_, turn, (id, x, y, time): (Number, Number, Number, Number)| {
        let time = time.map(|_| number(time, "time")).transpose()?;
        turn.sightings.push(sighting(peer(id)?, [Some(number(x, "x")?), Some(number(y, "y")?)], time)?);
        Ok(())
    })?;
    methods.add("hide", |_, turn, id: Number| {
        let hidden = peer(id)?;
        turn.sightings.retain(|it| it.peer != hidden);
        turn.say(Statement::Hide(hidden))
    })?;
    methods.add("snapshot", |_, turn, ()| {
        turn.is_snapshot = true;
        Ok(())
    })?;
    methods.add("at", |_, turn, (x, y): (Number, Number)| {
        turn.say(Statement::At(own_position(number(x, "x")?, number(y, "y")?)?))
    })?;
    methods.add("metric", |_, turn, (name, value): (Value, Number)| {
        let name = turn.text(&name, "name")?;
        turn.say(Statement::Metric(name, number(value, "value")?))
    })?;
    Ok(methods.table)
}
