//! From JSON to Lua's values, which is most of what a bot does. It walks the text itself, and builds the tables as it goes, since
//! that is a sixth faster than by serde. serde_json reads the escapes and the long numbers, and words the errors.

use std::cell::Cell;

use bytes::Bytes;
use mlua::{Either, Error, Lua, Table, Value};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::encoder::{DEEPEST, LONGEST_TEXT, as_array};
use crate::targets::script::memory::unguarded;

/// A table is made for as many entries as the last at its depth had, up to this, so that most never have to grow.
const MOST_EXPECTED: usize = 32;
/// So many digits are exact as a float, and so is their power of ten. One division then rounds correctly.
const MOST_EXACT_DIGITS: usize = 15;

/// Of the last table at each of the first depths.
pub(super) type Sizes = [Cell<usize>; 8];

pub(super) fn decode(lua: &Lua, bytes: &[u8], sizes: &Sizes) -> mlua::Result<Value> {
    let text = str::from_utf8(bytes).map_err(|_| Error::runtime("json.decode: the text is not UTF-8"))?;
    if text.len() > LONGEST_TEXT {
        return Err(Error::runtime("json.decode: the text has over 16 MiB"));
    }
    let mut decoder = Decoder { lua, sizes, rest: text, depth: 0 };
    unguarded(lua, || decoder.value())?.filter(|_| decoder.peek().is_none()).ok_or_else(|| {
        let reason = match serde_json::from_str::<IgnoredAny>(text) {
            Err(_) if text.is_empty() => return Error::runtime("json.decode: the text is empty"),
            Err(error) => error.to_string(),
            Ok(_) if decoder.depth > DEEPEST => format!("it is over {DEEPEST} deep"),
            Ok(_) => "a number is too large".into(),
        };
        // The text comes last, where a long one is cut short after the password is taken out.
        Error::runtime(format!("json.decode: {reason}, in: {text}"))
    })
}

/// Each of its steps returns `None` where the text is no JSON.
struct Decoder<'t> {
    lua: &'t Lua,
    sizes: &'t Sizes,
    rest: &'t str,
    depth: usize,
}

impl<'t> Decoder<'t> {
    /// Past any spaces.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\n' | b'\r' | b'\t', ..] = self.rest.as_bytes() {
            self.rest = &self.rest[1..];
        }
        self.rest.bytes().next()
    }

    #[inline(always)]
    fn take(&mut self, sign: u8) -> Option<()> {
        (self.peek()? == sign).then(|| self.rest = &self.rest[1..])
    }

    fn by_serde<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter();
        let value = values.next()?.ok()?;
        self.rest = &self.rest[values.byte_offset()..];
        Some(value)
    }

    #[inline(always)]
    fn value(&mut self) -> Option<Value> {
        match self.peek()? {
            b'-' | b'0'..=b'9' => self.short_number().or_else(|| self.any_number()),
            first => self.other_value(first),
        }
    }

    /// A nil would end its array.
    #[inline(always)]
    fn item(&mut self) -> Option<Value> {
        self.value().map(|it| if it.is_nil() { Value::NULL } else { it })
    }

    fn other_value(&mut self, first: u8) -> Option<Value> {
        let lua = self.lua;
        match first {
            b'"' => lua.create_string(self.string()?).ok().map(Value::String),
            b'[' => {
                let mut items = self.entries(b']', Self::item)?;
                let mut table = lua.create_sequence_from(&mut items);
                if items.count == 0 {
                    table = table.and_then(|table| as_array(lua, table));
                }
                items.end(table)
            }
            b'{' => {
                let mut pairs =
                    self.entries(b'}', |it| Some((it.string()?, it.take(b':').and_then(|()| it.value())?)))?;
                let table = lua.create_table_from(&mut pairs);
                pairs.end(table)
            }
            _ => self.by_serde::<Option<bool>>().map(|it| it.map_or(Value::Nil, Value::Boolean)),
        }
    }

    /// As a `Cow`, mlua would make a value of it before it used it as a key.
    #[inline(always)]
    fn string(&mut self) -> Option<Either<&'t str, String>> {
        self.peek().filter(|first| *first == b'"')?;
        let inside = &self.rest[1..];
        let (plain, rest) =
            inside.split_at(inside.bytes().position(|it| matches!(it, b'"' | b'\\' | ..b' '))?);
        let Some(rest) = rest.strip_prefix('"') else { return self.escaped_string().map(Either::Right) };
        self.rest = rest;
        Some(Either::Left(plain))
    }

    /// JavaScript leaves half a character where it cuts a text short. serde_json takes that only in bytes, which it checks less.
    fn escaped_string(&mut self) -> Option<String> {
        self.by_serde().or_else(|| {
            Self { ..*self }.by_serde::<IgnoredAny>()?;
            self.by_serde::<Bytes>().map(|bytes| String::from_utf8_lossy(&bytes).into())
        })
    }

    /// It takes nothing of any other.
    #[inline(always)]
    fn short_number(&mut self) -> Option<Value> {
        let (is_negative, unsigned) =
            self.rest.strip_prefix('-').map_or((false, self.rest), |rest| (true, rest));
        let (mut bytes, mut digits) = (unsigned.as_bytes(), 0i64);
        let mut take_digits = |bytes: &mut &[u8]| {
            let before = bytes.len();
            while let [digit @ b'0'..=b'9', rest @ ..] = bytes {
                (digits, *bytes) = (digits.wrapping_mul(10).wrapping_add((digit - b'0').into()), rest);
            }
            Some(before - bytes.len()).filter(|count| *count > 0)
        };
        let wholes = take_digits(&mut bytes).filter(|count| *count == 1 || !unsigned.starts_with('0'))?;
        let mut decimals = 0;
        if let [b'.', rest @ ..] = bytes {
            bytes = rest;
            decimals = take_digits(&mut bytes)?;
        }
        if wholes + decimals > MOST_EXACT_DIGITS
            || matches!(bytes, [b'e' | b'E', ..])
            || is_negative && digits == 0
        {
            return None;
        }
        self.rest = &unsigned[unsigned.len() - bytes.len()..];
        let digits = if is_negative { -digits } else { digits };
        Some(match decimals {
            0 => Value::Integer(digits),
            _ => Value::Number(digits as f64 / 10i64.pow(decimals as u32) as f64),
        })
    }

    fn any_number(&mut self) -> Option<Value> {
        let number: serde_json::Number = self.by_serde()?;
        number.as_i64().map(Value::Integer).or(number.as_f64().map(Value::Number))
    }

    /// From an opening bracket.
    #[inline(always)]
    fn entries<T, F: FnMut(&mut Self) -> Option<T>>(
        &mut self,
        closing: u8,
        read: F,
    ) -> Option<Entries<'_, 't, F>> {
        let size = &self.sizes[self.depth % self.sizes.len()];
        (self.rest, self.depth) = (&self.rest[1..], self.depth + 1);
        (self.depth <= DEEPEST).then_some(Entries {
            decoder: self,
            read,
            closing,
            size,
            count: 0,
            is_closed: false,
        })
    }
}

/// Those of one table, which mlua fills much faster from an iterator than one by one.
struct Entries<'d, 't, F> {
    decoder: &'d mut Decoder<'t>,
    read: F,
    closing: u8,
    size: &'t Cell<usize>,
    count: usize,
    is_closed: bool,
}

impl<'t, T, F: FnMut(&mut Decoder<'t>) -> Option<T>> Iterator for Entries<'_, 't, F> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.is_closed = self.decoder.take(self.closing).is_some();
        if self.is_closed || self.count > 0 && self.decoder.take(b',').is_none() {
            return None;
        }
        self.count += 1;
        (self.read)(self.decoder)
    }

    /// Only a guess, which mlua takes for the table's capacity.
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.size.get(), None)
    }
}

impl<F> Entries<'_, '_, F> {
    #[inline(always)]
    fn end(self, table: mlua::Result<Table>) -> Option<Value> {
        let table = table.ok().filter(|_| self.is_closed)?;
        self.size.set(self.count.min(MOST_EXPECTED));
        self.decoder.depth -= 1;
        Some(Value::Table(table))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value as Json;

    use super::*;
    use crate::random::{Rng, Seed};

    fn is_same(ours: &Value, theirs: &Json) -> bool {
        let holds = |table: &Table, entries: Vec<(Value, &Json)>| {
            table.pairs::<Value, Value>().count() == entries.iter().filter(|it| !it.0.is_nil()).count()
                && entries.into_iter().all(|(own, theirs)| is_same(&own, theirs))
        };
        match (ours, theirs) {
            (own, Json::Null) => own.is_nil() || own.is_null(),
            (Value::Boolean(own), theirs) => theirs == own,
            (Value::Integer(own), theirs) => theirs.as_i64() == Some(*own),
            (Value::Number(own), theirs) => {
                !theirs.is_i64() && theirs.as_f64().map(f64::to_bits) == Some(own.to_bits())
            }
            (Value::String(own), Json::String(theirs)) => own == theirs,
            (Value::Table(own), Json::Array(items))
                if own.sequence_values::<Value>().count() == items.len() =>
            {
                holds(own, (1..).zip(items).map(|(place, item)| (own.get(place).unwrap(), item)).collect())
            }
            (Value::Table(own), Json::Object(pairs)) => {
                holds(own, pairs.iter().map(|(key, item)| (own.get(&**key).unwrap(), item)).collect())
            }
            _ => false,
        }
    }

    fn pick<'w>(rng: &mut Rng, words: &[&'w str]) -> &'w str {
        words[rng.below(words.len() as u64) as usize]
    }

    /// Mostly JSON.
    fn text(rng: &mut Rng, depth: u64) -> String {
        let digits = |rng: &mut Rng| {
            String::from_iter((0..=rng.below(3).pow(3) + rng.below(12)).map(|_| rng.below(10).to_string()))
        };
        let string = |rng: &mut Rng| {
            let parts = ["a", "b", "é", "😀", " ", "]", "\\n", "\\\"", "\\u00e9", "\\ud83d\\ude00", "\u{7f}"];
            format!("\"{}\"", String::from_iter((0..rng.below(4)).map(|_| pick(rng, &parts))))
        };
        let (space, count) = (pick(rng, &["", "", " ", "\r\n\t"]), rng.below(5));
        let value = match rng.below(if depth == 0 { 4 } else { 7 }) {
            0 => pick(
                rng,
                &["true", "false", "null", "0", "-0", "-0.0", "1e3", "2.5E-7", "9223372036854775808"],
            )
            .into(),
            1 => pick(rng, &["", "-"]).to_owned() + &digits(rng),
            2 => format!("{}{}.{}", pick(rng, &["", "-"]), rng.below(1 << (count * 8)), digits(rng)),
            3 => string(rng),
            4 => format!("[{space}{}]", Vec::from_iter((0..count).map(|_| text(rng, depth - 1))).join(",")),
            _ => {
                let pairs =
                    (0..count).map(|_| format!("{space}{}{space}:{}", string(rng), text(rng, depth - 1)));
                format!("{{{}}}", Vec::from_iter(pairs).join(","))
            }
        };
        format!("{space}{value}{space}")
    }

    #[test]
    fn it_takes_and_refuses_what_serde_json_does_and_reads_the_same() {
        let (lua, sizes, rng) = (Lua::new(), Sizes::default(), &mut Seed::of_run(1, 0).rng());
        let mut taken = 0;
        for _ in 0..30_000 {
            let mut text = text(rng, 3);
            if rng.chance_pct(50.0) {
                let start = text.floor_char_boundary(rng.below(text.len() as u64) as usize);
                let end = text.ceil_char_boundary(start + rng.below(2) as usize);
                let slips = [
                    "", ",", ":", "\"", "\\", "[", "]", "{", "}", "-", "+", ".", "0", "e", "e999", "\n",
                    "\0", "é",
                ];
                text.replace_range(start..end, pick(rng, &slips));
            }
            match (decode(&lua, text.as_bytes(), &sizes), serde_json::from_str(&text)) {
                (Ok(ours), Ok(theirs)) if is_same(&ours, &theirs) => taken += 1,
                (Err(_), Err(_)) => {}
                (Ok(_), Err(_))
                    if text.contains("\\ud") && serde_json::from_str::<IgnoredAny>(&text).is_ok() => {}
                both => panic!("{text}: {both:?}"),
            }
        }
        assert!((10_000..25_000).contains(&taken), "{taken}");
    }
}
