//! A script's `json`.

mod decoder;
mod encoder;

use mlua::{BorrowedBytes, Lua, LuaSerdeExt, Table};

use self::decoder::{Sizes, decode};

const LONGEST_TEXT: usize = 16 << 20;
const DEEPEST: usize = 128;

pub(super) fn library(lua: &Lua) -> mlua::Result<Table> {
    let (json, sizes) = (lua.create_table()?, Sizes::default());
    json.set("decode", lua.create_function(move |lua, text: BorrowedBytes| decode(lua, &text, &sizes))?)?;
    json.set("encode", lua.create_function(encoder::encode)?)?;
    json.set("null", lua.null())?;
    json.set("array", lua.create_function(as_array)?)?;
    Ok(json)
}

/// It is then encoded as one, even when it is empty.
fn as_array(lua: &Lua, table: Table) -> mlua::Result<Table> {
    table.set_metatable(Some(lua.array_metatable())).map(|()| table)
}
