//! A script's `json`. Decoding is most of what a bot does, so it builds Lua's tables as it reads.

use std::borrow::Cow;
use std::cell::Cell;
use std::{fmt, io};

use mlua::{BorrowedBytes, Either, Error, Lua, LuaSerdeExt, LuaString, Table, Value};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{self, SerializeMap, Serializer};
use serde::{Deserialize, Serialize};

const LONGEST_TEXT: usize = 16 << 20;
/// As much as serde_json reads.
const DEEPEST: usize = 128;
/// A table is made for as many entries as the last at its depth had, up to this, so that most never have to grow.
const MOST_EXPECTED: usize = 32;

pub(super) fn library(lua: &Lua) -> mlua::Result<Table> {
    let (json, sizes) = (lua.create_table()?, Sizes::default());
    json.set("decode", lua.create_function(move |lua, text| decode(lua, &text, &sizes))?)?;
    json.set("encode", lua.create_function(encode)?)?;
    json.set("null", lua.null())?;
    let array = |lua: &Lua, table: Table| table.set_metatable(Some(lua.array_metatable())).map(|()| table);
    json.set("array", lua.create_function(array)?)?;
    Ok(json)
}

/// For making values whose size is bounded anyway. Under a limit on memory mlua guards each step, which takes as long again.
pub(super) fn unguarded<T>(lua: &Lua, make: impl FnOnce() -> T) -> mlua::Result<T> {
    let limit = lua.set_memory_limit(0)?;
    let made = make();
    lua.set_memory_limit(limit)?;
    let is_over = || limit > 0 && lua.used_memory() > limit;
    if is_over() && lua.gc_collect().is_ok() && is_over() {
        return Err(Error::MemoryError("not enough memory".into()));
    }
    Ok(made)
}

fn decode(lua: &Lua, text: &BorrowedBytes, sizes: &Sizes) -> mlua::Result<Value> {
    let text = str::from_utf8(text).map_err(|_| Error::runtime("json.decode: the text is not UTF-8"))?;
    if text.len() > LONGEST_TEXT {
        return Err(Error::runtime("json.decode: the text has over 16 MiB"));
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = unguarded(lua, || Decoder { lua, sizes, depth: 0 }.deserialize(&mut reader))?;
    // The text comes last, where a long one is cut short after the password is taken out.
    value
        .and_then(|value| reader.end().map(|()| value))
        .map_err(|error| Error::runtime(format!("json.decode: {error}, in: {text}")))
}

fn encode(lua: &Lua, value: Value) -> mlua::Result<LuaString> {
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
            Value::Number(number) if *number as i64 as f64 == *number => writer.serialize_i64(*number as i64),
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

#[derive(Clone, Copy)]
struct Decoder<'l> {
    lua: &'l Lua,
    sizes: &'l Sizes,
    depth: usize,
}

/// Of the last table at each of the first depths.
type Sizes = [Cell<usize>; 8];

impl<'l> Decoder<'l> {
    /// `read` is given the decoder for what is inside.
    fn entries<F, E>(self, read: F) -> Entries<'l, F, E> {
        let size = &self.sizes[self.depth % self.sizes.len()];
        Entries { read, inner: Self { depth: self.depth + 1, ..self }, size, count: 0, error: None }
    }
}

/// Those of one table, which mlua fills much faster from an iterator than entry by entry.
struct Entries<'l, F, E> {
    read: F,
    inner: Decoder<'l>,
    size: &'l Cell<usize>,
    count: usize,
    error: Option<E>,
}

impl<'l, T, E, F: FnMut(Decoder<'l>) -> Result<Option<T>, E>> Iterator for Entries<'l, F, E> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        let entry = (self.read)(self.inner).map_err(|error| self.error = Some(error)).ok()??;
        self.count += 1;
        Some(entry)
    }

    /// Only a guess, which mlua takes for the table's capacity.
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.size.get(), None)
    }
}

impl<F, E: de::Error> Entries<'_, F, E> {
    fn end(self, table: mlua::Result<Table>) -> Result<Value, E> {
        self.size.set(self.count.min(MOST_EXPECTED));
        self.error.map_or_else(|| table.map(Value::Table).map_err(E::custom), Err)
    }
}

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
        self.lua.create_string(text).map(Value::String).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut items = self.entries(|inner| items.next_element_seed(inner));
        let table = self.lua.create_sequence_from(&mut items);
        items.end(table)
    }

    fn visit_map<A: MapAccess<'t>>(self, mut entries: A) -> Result<Value, A::Error> {
        let read = |inner| {
            // mlua would make a value of a Cow before it used it as a key.
            let key = match entries.next_key()? {
                Some(Key(Cow::Borrowed(key))) => Either::Left(key),
                Some(Key(Cow::Owned(key))) => Either::Right(key),
                None => return Ok(None),
            };
            Ok(Some((key, entries.next_value_seed(inner)?)))
        };
        let mut entries = self.entries(read);
        let table = self.lua.create_table_from(&mut entries);
        entries.end(table)
    }
}
