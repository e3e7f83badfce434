//! The architecture's rules, checked on the source.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may import only from those before it.
const LAYERS: [&str; 21] = [
    "words",
    "units",
    "geometry",
    "ids",
    "random",
    "invalid",
    "keys",
    "input",
    "threads",
    "protocol",
    "schemes",
    "workload",
    "network",
    "measure",
    "registry",
    "experiment",
    "engine",
    "store",
    "report",
    "runner",
    "cli",
];

/// Every source file outside the tests, by its path under src/, without its test module.
fn sources(folder: &Path, root: &Path) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let product = entries.filter(|path| !path.file_name().unwrap().to_string_lossy().contains("test"));
    let read = |path: PathBuf| match path.is_dir() {
        true => sources(&path, root),
        false if path.extension().is_none_or(|extension| extension != "rs") => vec![],
        false => {
            let text = fs::read_to_string(&path).unwrap();
            let code = text
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            vec![(path.strip_prefix(root).unwrap().into(), code.collect::<Vec<_>>().join("\n"))]
        }
    };
    product.flat_map(read).collect()
}

#[test]
fn each_layer_imports_only_from_those_beneath_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let mut imports = 0;
    for (path, code) in sources(&root, &root) {
        let layer = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main"].contains(&layer) {
            continue;
        }
        for rest in code.split("crate::").skip(1) {
            let imported = rest.split(|letter: char| !letter.is_alphanumeric()).next().unwrap();
            // A scheme takes what is public from the crate's root, as a user's does.
            if layer == "schemes" && !imported.starts_with(char::is_lowercase) {
                continue;
            }
            let barred = matches!(
                (layer, imported),
                ("report", "engine") | ("engine" | "report" | "measure" | "workload", "schemes")
            );
            assert!(
                rank(imported).is_some() && rank(imported) <= rank(layer) && !barred,
                "{} imports {imported}",
                path.display()
            );
            imports += 1;
        }
        assert!(
            !code.contains("tokio") || layer == "cli" || path.starts_with("engine/live"),
            "{} uses tokio",
            path.display()
        );
        let has_io = ["std::net", "std::fs", "std::thread", "Instant", "SystemTime"]
            .iter()
            .any(|name| code.contains(name));
        assert!(!(has_io && ["protocol", "schemes"].contains(&layer)), "{} does I/O", path.display());
    }
    assert!(imports > 100);
}
