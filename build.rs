//! Compiles every file in experiments/ into the binary.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=experiments");
    let mut names = Vec::new();
    for entry in fs::read_dir("experiments")? {
        names.extend(
            entry?.file_name().to_str().and_then(|name| name.strip_suffix(".toml")).map(String::from),
        );
    }
    names.sort();
    let entry = |name: &String| {
        format!(
            r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/experiments/{name}.toml"))),"#
        )
    };
    let list = format!("&[{}]", names.iter().map(entry).collect::<String>());
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("experiments.rs"), list)
}
