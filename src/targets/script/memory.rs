//! A quicker way to keep a script's limit on memory.

use mlua::{Error, Lua};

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
