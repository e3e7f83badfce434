//! From Lua's values to JSON.

use std::io;

use mlua::{Error, Lua, LuaSerdeExt, LuaString, Table, Value};
use serde::Serialize;
use serde::ser::{self, SerializeMap, Serializer};

/// These two hold for decoding too.
pub(super) const LONGEST_TEXT: usize = 16 << 20;
pub(super) const DEEPEST: usize = 128;

/// It is then encoded as one, even when it is empty.
pub(super) fn as_array(lua: &Lua, table: Table) -> mlua::Result<Table> {
    table.set_metatable(Some(lua.array_metatable())).map(|()| table)
}

pub(super) fn encode(lua: &Lua, value: Value) -> mlua::Result<LuaString> {
    let mut text = Bounded(Vec::with_capacity(128));
    serde_json::to_writer(&mut text, &Encoded { lua, value, depth: 0 })
        .map_err(|error| Error::runtime(format!("json.encode: {error}")))?;
    lua.create_string(text.0)
}

struct Encoded<'l> {
    lua: &'l Lua,
    value: Value,
    depth: usize,
}

impl Encoded<'_> {
    fn inner(&self, value: Value) -> Self {
        Self { value, depth: self.depth + 1, ..*self }
    }

    fn table<S: Serializer>(&self, table: &Table, writer: S) -> Result<S::Ok, S::Error> {
        if self.depth == DEEPEST {
            return Err(ser::Error::custom("a table holds itself, or tables are over 128 deep"));
        }
        let (length, is_marked) =
            (table.raw_len(), || table.metatable().is_some_and(|it| it == self.lua.array_metatable()));
        let is_list = || {
            length > 0
                && table.pairs::<Value, bool>().count() == length
                && table.sequence_values::<bool>().count() == length
        };
        if is_marked() || is_list() {
            return writer.collect_seq(table.sequence_values().flatten().map(|item| self.inner(item)));
        }
        let (mut object, mut outcome) = (writer.serialize_map(None)?, Ok(()));
        let walked = table.for_each(|key, value| {
            if outcome.is_ok() {
                outcome = object.serialize_entry(&self.inner(key), &self.inner(value));
            }
            Ok(())
        });
        walked.map_err(ser::Error::custom).and(outcome)?;
        object.end()
    }
}

impl Serialize for Encoded<'_> {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Boolean(value) => writer.serialize_bool(*value),
            Value::Integer(number) => writer.serialize_i64(*number),
            // Dividing makes a float in Lua, and a server that wants an integer would refuse 3.0.
            Value::Number(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => {
                writer.serialize_i64(*number as i64)
            }
            Value::Number(number) if number.is_finite() => writer.serialize_f64(*number),
            Value::Number(number) => Err(ser::Error::custom(format!("JSON has no {number}"))),
            Value::String(text) => {
                writer.serialize_str(&text.to_str().map_err(|_| ser::Error::custom("a string is not UTF-8"))?)
            }
            Value::Table(table) => self.table(table, writer),
            other if other.is_nil() || other.is_null() => writer.serialize_unit(),
            other => Err(ser::Error::custom(format!("JSON has no {}", other.type_name()))),
        }
    }
}

/// A small table can hold another many times over.
struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() > LONGEST_TEXT {
            Err(io::Error::other("the text has over 16 MiB"))
        } else {
            self.0.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
