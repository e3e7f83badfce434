//! The architecture's rules, checked on the source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each may import only from those before it.
const LAYERS: [&str; 24] = [
    "words",
    "units",
    "geometry",
    "ids",
    "random",
    "invalid",
    "keys",
    "input",
    "os",
    "objects",
    "protocol",
    "schemes",
    "workload",
    "network",
    "measure",
    "programs",
    "targets",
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
        assert!(!code.contains("tokio") || path.starts_with("engine/hosts"), "{} uses tokio", path.display());
        let has_io = ["std::net", "std::fs", "std::thread", "Instant", "SystemTime"]
            .iter()
            .any(|name| code.contains(name));
        assert!(!(has_io && ["protocol", "schemes"].contains(&layer)), "{} does I/O", path.display());
    }
    assert!(imports > 100);
}

/// The paths of one `use` tree, each as its parts.
fn use_paths(tree: &str) -> Vec<Vec<String>> {
    let (mut paths, mut open, mut current) = (Vec::new(), vec![Vec::new()], Vec::new());
    for token in
        tree.replace('{', " { ").replace('}', " , } ").replace(',', " , ").split_whitespace().chain([","])
    {
        match token {
            "{" => open.push([open.last().unwrap().clone(), std::mem::take(&mut current)].concat()),
            "}" => drop(open.pop()),
            "," if current.is_empty() => {}
            "," => paths.push([open.last().unwrap().clone(), std::mem::take(&mut current)].concat()),
            _ => current.extend(token.split("::").filter(|part| !part.is_empty()).map(String::from)),
        }
    }
    paths
}

/// Each module's imports, with whether it exports them again.
type Imports = BTreeMap<Vec<String>, Vec<(bool, Vec<String>)>>;

fn imports(root: &Path) -> Imports {
    let mut all = Imports::new();
    for (path, code) in sources(root, root) {
        let parts =
            path.with_extension("").iter().map(|it| it.to_str().unwrap().to_owned()).collect::<Vec<_>>();
        let module = parts.into_iter().filter(|part| !["mod", "lib"].contains(&part.as_str())).collect();
        let uses = all.entry(module).or_default();
        for statement in code.split(';') {
            let Some((before, tree)) = statement.split_once("use ") else { continue };
            let visibility = before.lines().last().unwrap_or_default();
            if visibility.is_empty() || before.ends_with('\n') || visibility.starts_with("pub") {
                let exports = visibility.starts_with("pub") && !before.ends_with('\n');
                uses.extend(use_paths(tree).into_iter().map(|path| (exports, path)));
            }
        }
    }
    all
}

/// The module that defines what `path` names, seen from `module`.
fn definer(all: &Imports, module: &[String], path: &[String]) -> Option<Vec<String>> {
    let mut here = module.to_vec();
    for (place, part) in path.iter().enumerate() {
        match part.as_str() {
            "crate" => here.clear(),
            "super" => drop(here.pop()),
            "self" => {}
            _ if all.contains_key(&[&here[..], &path[place..=place]].concat()) => here.push(part.clone()),
            _ if place == 0 => return None,
            _ => {
                let export = all[&here].iter().find(|(exports, path)| *exports && path.last() == Some(part));
                return export.map_or(Some(here.clone()), |(_, path)| definer(all, &here, path));
            }
        }
    }
    Some(here)
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let all = imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let mut needs: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (module, uses) in &all {
        let definers = uses.iter().filter(|it| !it.0).filter_map(|(_, path)| definer(&all, module, path));
        needs.insert(module.clone(), definers.filter(|other| other != module).collect());
    }
    assert!(needs.values().map(BTreeSet::len).sum::<usize>() > 500);
    // What is left when no file can be taken from either end lies on a circle.
    loop {
        let before = needs.clone();
        needs.retain(|module, needed| {
            needed.iter().any(|it| before.contains_key(it)) && before.values().any(|it| it.contains(module))
        });
        if needs.len() == before.len() {
            break;
        }
    }
    assert_eq!(needs.keys().map(|module| module.join("::")).collect::<Vec<_>>(), [""; 0]);
}
