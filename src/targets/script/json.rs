//! A script's `json`. Decoding is most of what a bot does, so it builds Lua's tables as it reads.

use std::borrow::Cow;
use std::{fmt, io};

use mlua::{Error, Lua, LuaSerdeExt, LuaString, Table, Value};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use smallvec::SmallVec;

const LONGEST_TEXT: usize = 16 << 20;
/// So many entries are read before their table is made, so that most tables never have to grow.
const FIRST_ENTRIES: usize = 16;

pub(super) fn library(lua: &Lua) -> mlua::Result<Table> {
    let json = lua.create_table()?;
    json.set("decode", lua.create_function(decode)?)?;
    json.set("encode", lua.create_function(encode)?)?;
    json.set("null", lua.null())?;
    let array = |lua: &Lua, table: Table| table.set_metatable(Some(lua.array_metatable())).map(|()| table);
    json.set("array", lua.create_function(array)?)?;
    Ok(json)
}

fn decode(lua: &Lua, text: LuaString) -> mlua::Result<Value> {
    let bytes = text.as_bytes();
    let mut reader = serde_json::Deserializer::from_slice(&bytes);
    // Under a limit mlua guards each step, which takes as long again. The text's length bounds what is added.
    let limit = lua.set_memory_limit(0)?;
    let value = Decoder(lua).deserialize(&mut reader).and_then(|value| reader.end().map(|()| value));
    lua.set_memory_limit(limit)?;
    if lua.used_memory() > limit && lua.gc_collect().is_ok() && lua.used_memory() > limit {
        return Err(Error::MemoryError("not enough memory".into()));
    }
    // The text comes last, where a long one is cut short after the password is taken out.
    value.map_err(|error| {
        Error::runtime(format!("json.decode: {error}, in: {}", String::from_utf8_lossy(&bytes)))
    })
}

fn encode(lua: &Lua, value: Value) -> mlua::Result<LuaString> {
    let mut text = Bounded(Vec::with_capacity(128));
    serde_json::to_writer(&mut text, &value.to_serializable().detect_mixed_tables(true))
        .map_err(|error| Error::runtime(format!("json.encode: {error}")))?;
    lua.create_string(text.0)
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

#[derive(Clone, Copy)]
struct Decoder<'l>(&'l Lua);

#[derive(Deserialize)]
struct Key<'t>(#[serde(borrow)] Cow<'t, str>);

impl<'t> DeserializeSeed<'t> for Decoder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'t>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'t> Visitor<'t> for Decoder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Nil)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Boolean(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.try_into().map_or(Value::Number(value as f64), Value::Integer))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Number(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.0.create_string(text).map(Value::String).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut first = SmallVec::<[Value; FIRST_ENTRIES]>::new();
        while first.len() < FIRST_ENTRIES
            && let Some(item) = items.next_element_seed(self)?
        {
            first.push(item);
        }
        let mut count = first.len();
        let table = self.0.create_sequence_from(first.drain(..)).map_err(de::Error::custom)?;
        while count >= FIRST_ENTRIES
            && let Some(item) = items.next_element_seed(self)?
        {
            count += 1;
            table.raw_seti(count, item).map_err(de::Error::custom)?;
        }
        Ok(Value::Table(table))
    }

    fn visit_map<A: MapAccess<'t>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut next = || entries.next_entry_seed(std::marker::PhantomData::<Key<'t>>, self);
        let mut first = SmallVec::<[(Key<'t>, Value); FIRST_ENTRIES]>::new();
        while first.len() < FIRST_ENTRIES
            && let Some(entry) = next()?
        {
            first.push(entry);
        }
        let (table, may_have_more) = (
            self.0.create_table_with_capacity(0, first.len()).map_err(de::Error::custom)?,
            first.len() == FIRST_ENTRIES,
        );
        let set =
            |(Key(key), value): (Key<'t>, Value)| table.raw_set(&*key, value).map_err(de::Error::custom);
        first.drain(..).try_for_each(set)?;
        while may_have_more && let Some(entry) = next()? {
            set(entry)?;
        }
        Ok(Value::Table(table))
    }
}
