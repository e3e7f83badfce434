//! Dotted keys into TOML tables, and errors that name the key and the nearest valid word.

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::invalid::Invalid;

/// Says that `word` is no known `kind` of thing, which one was probably meant, and which there are.
pub(crate) fn unknown<'a>(kind: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let hint = hint(word, known.iter().copied());
    let allowed = if known.is_empty() { "none".into() } else { known.join(", ") };
    format!("unknown {kind} {word:?};{hint} allowed here: {allowed}")
}

/// Asks whether the most similar word was meant, if any is similar.
pub(crate) fn hint<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    let likeness = |candidate: &str| strsim::jaro_winkler(&word.to_lowercase(), candidate);
    let nearest = known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|it| likeness(it) > 0.7);
    nearest.map_or(String::new(), |nearest| format!(" did you mean {nearest:?}?"))
}

pub(crate) fn join(prefix: &str, key: &str) -> String {
    if prefix.is_empty() || key.is_empty() { format!("{prefix}{key}") } else { format!("{prefix}.{key}") }
}

pub(crate) fn get<'t>(table: &'t Table, key: &str) -> Option<&'t Value> {
    match key.split_once('.') {
        Some((first, rest)) => get(table.get(first)?.as_table()?, rest),
        None => table.get(key),
    }
}

/// Sets a key, making the tables on the way to it.
pub(crate) fn set(table: &mut Table, key: &str, value: Value) {
    let Some((first, rest)) = key.split_once('.') else {
        table.insert(key.into(), value);
        return;
    };
    let inner = table.entry(first).or_insert(Table::new().into());
    let mut entries = inner.as_table().cloned().unwrap_or_default();
    set(&mut entries, rest, value);
    *inner = entries.into();
}

pub(crate) fn remove(table: &mut Table, key: &str) -> Option<Value> {
    match key.split_once('.') {
        Some((first, rest)) => remove(table.get_mut(first)?.as_table_mut()?, rest),
        None => table.remove(key),
    }
}

/// Every value that is not a table, by its dotted key, in the table's order.
pub(crate) fn flatten(table: &Table) -> Vec<(String, Value)> {
    let entries = table.iter().flat_map(|(key, value)| match value {
        Value::Table(inner) => {
            flatten(inner).into_iter().map(|(rest, value)| (join(key, &rest), value)).collect()
        }
        _ => vec![(key.clone(), value.clone())],
    });
    entries.collect()
}

/// Names the first key whose value differs between two flattened tables.
pub(crate) fn first_change(before: &[(String, Value)], now: &[(String, Value)]) -> Option<String> {
    let show = |entries: &[(String, Value)], key: &str| {
        entries.iter().find(|entry| entry.0 == key).map_or("not set".into(), |entry| entry.1.to_string())
    };
    let (key, _) = before.iter().chain(now).find(|(key, _)| show(before, key) != show(now, key))?;
    Some(format!("{key} was {} and is now {}", show(before, key), show(now, key)))
}

pub(crate) fn overlay(base: &mut Table, top: &Table) {
    for (key, value) in flatten(top) {
        set(base, &key, value);
    }
}

/// Reads the value at `prefix`, refusing keys that `T` does not have.
pub(crate) fn deserialize<T: DeserializeOwned>(prefix: &str, value: Value) -> Result<T, Invalid> {
    let mut ignored = Vec::new();
    let mut note = |path: serde_ignored::Path<'_>| ignored.push(path.to_string());
    let read = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value.clone(), &mut note));
    let read = read.map_err(|error| {
        let path = error.path().to_string();
        Invalid::new(join(prefix, path.trim_start_matches('.')), in_plain_words(error.inner().message()))
    })?;
    let Some(key) = ignored.first() else { return Ok(read) };
    let known = value.as_table().map(flatten).unwrap_or_default();
    let is_ignored = |key: &str| ignored.iter().any(|it| key == it || key.starts_with(&format!("{it}.")));
    let known = known.iter().map(|(key, _)| key.as_str()).filter(|key| !is_ignored(key));
    Err(Invalid::new(join(prefix, key), unknown("key", key, known)))
}

/// Rewrites serde's messages for someone who writes TOML, not Rust.
fn in_plain_words(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    for (start, kind) in [("unknown field", "key"), ("unknown variant", "value")] {
        if message.starts_with(start) {
            return unknown(kind, quoted.next().unwrap_or_default(), quoted);
        }
    }
    let Some((found, expected)) = message.split_once(", expected ") else {
        return message.replace("missing field", "missing key").replace('`', "\"");
    };
    let expected = match expected {
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number of 0 or more",
        "i32" | "i64" => "a whole number",
        "f32" | "f64" => "a number, without quotes or a unit",
        "a boolean" => "true or false",
        "a sequence" => "a list in square brackets",
        "a string" | "string only" | "string or table" => "a text in quotes",
        table if table == "a map" || table.starts_with("struct ") => "a table of keys",
        other => other,
    };
    let found = found.split_once(": ").map_or(found, |(_, found)| found);
    let found =
        found.replace("floating point", "number").replace("integer", "number").replace("string", "text");
    format!(
        "found {}; write {expected}",
        found.replace("sequence", "a list").replace("map", "a table").replace('`', "")
    )
}
