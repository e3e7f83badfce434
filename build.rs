//! Compiles every file in experiments/ into the binary.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=experiments");
    let mut files = Vec::new();
    for entry in fs::read_dir("experiments")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if [".toml", ".py", ".lua", ".mjs", ".sh"].iter().any(|ending| name.ends_with(ending)) {
            files.push(name);
        }
    }
    files.sort_by_key(|file| file.rsplit_once('.').map(|(stem, _)| stem.to_owned()));
    let entry = |file: &String| {
        format!(r#"("{file}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/experiments/{file}"))),"#)
    };
    let list = format!("&[{}]", files.iter().map(entry).collect::<String>());
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("experiments.rs"), list)
}
