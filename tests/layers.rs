//! Checks the library's import graph: the order of the layers, and the boundaries of the executor.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: &[&str] = &[
    "error",
    "io",
    "vector",
    "formats",
    "types",
    "expr",
    "functions",
    "logical",
    "optimizer",
    "physical",
    "execution",
    "hadoop",
    "frontend",
    "scheduler",
    "cli",
];

fn list_files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| list_files(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

/// Each file of the library, with its layer and its text.
fn read_sources() -> Vec<(PathBuf, usize, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let source = |file: PathBuf| {
        let module = file.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
        let module = Some(module.trim_end_matches(".rs")).filter(|module| !["lib", "bin"].contains(module))?;
        let layer = LAYERS.iter().position(|layer| *layer == module).expect("every top-level module is in LAYERS");
        let text = fs::read_to_string(&file).unwrap();
        Some((file, layer, text))
    };
    list_files(root.clone()).into_iter().filter_map(source).collect()
}

#[test]
fn modules_import_in_one_direction() {
    for (file, layer, text) in read_sources() {
        for path in text.split("crate::").skip(1) {
            let is_allowed = LAYERS[..=layer].iter().any(|earlier| path.starts_with(earlier));
            assert!(is_allowed, "{} imports crate::{}", file.display(), path.lines().next().unwrap());
        }
    }
}

#[test]
fn clap_and_hadoops_settings_each_stay_in_one_module() {
    for (file, layer, text) in read_sources() {
        for (word, home) in [
            ("clap::", "frontend cli"),
            ("sqlparser::", "frontend"),
            ("mapreduce.", "hadoop"),
            ("stream.map.", "hadoop"),
        ] {
            assert!(!text.contains(word) || home.contains(LAYERS[layer]), "{} has {word}", file.display());
        }
    }
}

/// A module's path from the crate root, such as `["execution", "join"]`.
type ModulePath = Vec<String>;

/// The source text of each module in `execution`, without its comments and unit tests.
fn read_executor_modules() -> BTreeMap<ModulePath, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read_module = |file: PathBuf| {
        let relative_path = file.strip_prefix(&root).unwrap().with_extension("");
        let segments = relative_path.iter().map(|segment| segment.to_str().unwrap().to_owned());
        let text = fs::read_to_string(&file).unwrap();
        let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
        let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//")));
        (segments.filter(|segment| segment != "mod").collect(), code.join("\n"))
    };
    list_files(root.join("execution")).into_iter().map(read_module).collect()
}

/// The paths that `code` names, in `use` declarations or in expressions, with brace groups expanded.
fn extract_paths(code: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let mut prefixes = vec![String::new()];
    for token in code.split_inclusive(|c: char| !c.is_alphanumeric() && !"_:".contains(c)) {
        let name = token.trim_end_matches(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
        let path = format!("{}{name}", prefixes.last().unwrap());
        if name.ends_with("::") && token.ends_with('{') {
            prefixes.push(path);
            continue;
        }
        if !name.is_empty() && path.contains("::") {
            paths.push(path);
        }
        if token.ends_with('}') && prefixes.len() > 1 {
            prefixes.pop();
        }
    }
    paths
}

/// Makes `path` absolute, as seen from `module`.
fn resolve_path(module: &ModulePath, path: &str) -> ModulePath {
    let mut resolved = module.clone();
    for segment in path.split("::") {
        match segment {
            "crate" => resolved.clear(),
            "super" => _ = resolved.pop(),
            "self" => {}
            name => resolved.push(name.to_owned()),
        }
    }
    resolved
}

/// Returns the modules that are on an import cycle or import one.
fn find_cyclic_modules(modules: &BTreeMap<ModulePath, String>) -> Vec<String> {
    let find_imports = |module: &ModulePath, code: &str| -> BTreeSet<&ModulePath> {
        let find_owner = |path: ModulePath| modules.keys().rfind(|owner| path.starts_with(owner));
        let owners = extract_paths(code).into_iter().filter_map(|path| find_owner(resolve_path(module, &path)));
        owners.filter(|owner| *owner != module).collect()
    };
    let mut graph = BTreeMap::from_iter(modules.iter().map(|(module, code)| (module, find_imports(module, code))));
    while let Some((&leaf, _)) = graph.iter().find(|(_, imports)| !imports.iter().any(|to| graph.contains_key(to))) {
        graph.remove(leaf);
    }
    graph.keys().map(|module| module.join("::")).collect()
}

#[test]
fn executor_has_no_import_cycles() {
    assert_eq!(find_cyclic_modules(&read_executor_modules()), [""; 0]);
}

#[test]
fn cycle_check_follows_grouped_and_relative_imports() {
    let find_cycles = |leaf_code: &str| {
        let modules =
            [("a", "use b::Item;"), ("a::b", "use super::{c::{Item}, d};"), ("a::c", ""), ("a::d", leaf_code)];
        let parse_module = |(path, code): (&str, &str)| (resolve_path(&Vec::new(), path), code.to_owned());
        find_cyclic_modules(&modules.map(parse_module).into())
    };
    assert_eq!(find_cycles("use super::c::Item;"), [""; 0]);
    assert_eq!(find_cycles("use super::Item;"), ["a", "a::b", "a::d"]);
    assert_eq!(find_cycles("fn f() { crate::a::b::g() }"), ["a", "a::b", "a::d"]);
}

#[test]
fn executor_imports_no_concrete_format() {
    for (module, code) in read_executor_modules() {
        for path in extract_paths(&code) {
            let resolved = resolve_path(&module, &path);
            if resolved[0] == "formats" {
                let is_interface =
                    resolved.get(1).is_some_and(|name| ["source", "writer", "ColumnSource"].contains(&&**name));
                assert!(is_interface, "{} imports {path}", module.join("::"));
            }
        }
    }
}
