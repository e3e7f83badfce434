//! A scratch folder to run peerbench in, and readers for what it leaves there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A row of a CSV file, by column name.
pub type Row = BTreeMap<String, String>;

pub struct Sandbox(tempfile::TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn edit_json(&self, name: &str, change: impl FnOnce(&mut serde_json::Value)) {
        let mut json = serde_json::from_str(&self.read(name)).unwrap();
        change(&mut json);
        self.write(name, json.to_string());
    }

    pub fn table(&self, name: &str) -> Vec<Row> {
        csv::Reader::from_reader(self.read(name).as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    /// `program` with these arguments, split as a shell would, ready to start in the sandbox.
    pub fn command_of(&self, program: &Path, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.command_of(Path::new(env!("CARGO_BIN_EXE_peerbench")), arguments)
    }

    /// Runs peerbench, and asserts its exit code.
    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &str) -> Outcome {
        let outcome = finish(&mut self.command(arguments));
        assert_eq!(outcome.code, code, "peerbench {arguments}\n{}\n{}", outcome.stdout, outcome.stderr);
        outcome
    }
}

pub fn finish(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        code: output.status.code().unwrap_or(-1),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// All of a simulation's table that must repeat.
pub fn without_wall_time(mut rows: Vec<Row>) -> Vec<Row> {
    rows.iter_mut().for_each(|row| _ = row.remove("wall_s").unwrap());
    rows
}

pub fn column<'r>(rows: &'r [Row], name: &str) -> Vec<&'r str> {
    rows.iter().map(|row| row[name].as_str()).collect()
}

#[track_caller]
pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("{column} is {:?} in {row:?}", row[column]))
}

/// Whether a test that needs `what` can go on. Without it the test says that it was skipped, or fails where
/// PEERBENCH_NO_SKIP is set.
#[track_caller]
pub fn require(what: &str, available: bool) -> bool {
    if !available {
        assert!(
            std::env::var_os("PEERBENCH_NO_SKIP").is_none(),
            "this test needs {what}, and may not be skipped here"
        );
        announce("SKIPPED", &format!("it needs {what}"));
    }
    available
}

/// Tells of a test that passes without its full check. It writes straight to stderr, which is not captured.
pub fn announce(label: &str, reason: &str) {
    let notice = format!("{label} {}: {reason}\n", std::thread::current().name().unwrap_or("a test"));
    std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
}

/// The program on PATH, or in the folders where Debian keeps daemons.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/sbin".into(), "/sbin".into()]);
    folders.map(|folder| folder.join(name)).find(|program| program.is_file())
}

/// Whether the test can go on, which needs these Python modules.
#[track_caller]
pub fn has_python(modules: &str) -> bool {
    let import = Command::new("python3").args(["-c", &format!("import {modules}")]).output();
    require(&format!("python3 with {modules}"), import.is_ok_and(|it| it.status.success()))
}

impl Sandbox {
    /// Runs a script with these arguments, and returns the JSON that it prints.
    #[track_caller]
    pub fn python(&self, script: &str, arguments: &str) -> serde_json::Value {
        self.write("script.py", script);
        let outcome = finish(&mut self.command_of(Path::new("python3"), &format!("script.py {arguments}")));
        serde_json::from_str(&outcome.stdout)
            .unwrap_or_else(|_| panic!("{}{}", outcome.stdout, outcome.stderr))
    }
}
