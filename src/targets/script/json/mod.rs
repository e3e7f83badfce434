//! A script's `json`.

mod decoder;
mod encoder;

use mlua::{BorrowedBytes, Lua, LuaSerdeExt, Table};

use self::decoder::{Sizes, decode};

pub(super) fn library(lua: &Lua) -> mlua::Result<Table> {
    let (json, sizes) = (lua.create_table()?, Sizes::default());
    json.set("decode", lua.create_function(move |lua, text: BorrowedBytes| decode(lua, &text, &sizes))?)?;
    json.set("encode", lua.create_function(encoder::encode)?)?;
    json.set("null", lua.null())?;
    json.set("array", lua.create_function(encoder::as_array)?)?;
    Ok(json)
}
