//! What a command writes where the user says replaces nothing of the user's, and is whole or absent.

use std::fs;
use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;

use crate::processes::{Background, wait_until};
use crate::reports::files;
use crate::stored_results::stored;
use crate::support::{Outcome, Sandbox, finish};

fn names_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    files(&sandbox.path(folder)).keys().map(|name| name.display().to_string()).collect()
}

#[test]
fn only_an_unchanged_output_of_peerbench_is_replaced_without_force() {
    let sandbox = stored();
    sandbox.exits(0, "run quick --engine sim --quiet --set peers=10 --record deliveries --out other");
    for (first, second, file) in [
        ("export out", "export other", "x.csv"),
        ("export out", "export other --deliveries", "rows.csv"),
        ("export out", "export other", "x.xlsx"),
        ("plot out", "plot other", "x.png"),
        ("plot out", "plot other", "x.svg"),
        ("plot out", "plot other", "x.pdf"),
    ] {
        let bytes = || fs::read(sandbox.path(file)).unwrap();
        let [first, second] = [first, second].map(|command| format!("{command} -o {file}"));
        sandbox.write(file, "mine");
        assert!(sandbox.exits(2, &second).stderr.contains("add --force"));
        assert_eq!(bytes(), b"mine");

        sandbox.exits(0, &format!("{first} --force"));
        let earlier = bytes();
        sandbox.exits(0, &second);
        assert_ne!(bytes(), earlier);
        sandbox.exits(0, &first);

        let edited = [bytes(), b"\n".into()].concat();
        sandbox.write(file, &edited);
        assert!(sandbox.exits(2, &second).stderr.contains("has been changed"));
        assert_eq!(bytes(), edited);
    }
}

#[test]
fn a_copy_that_has_lost_its_mark_is_written_again_where_nothing_changes() {
    let sandbox = stored();
    sandbox.write("copy.csv", sandbox.read("out/summary.csv"));
    sandbox.exits(2, "export out --runs -o copy.csv");
    sandbox.exits(0, "export out -o copy.csv");
}

#[test]
fn the_experiments_trace_is_not_replaced() {
    let sandbox = Sandbox::new();
    let trace = "time,id,x,y\n0,a,0,0\n20,a,50,0\n0,b,10,10\n20,b,60,10\n";
    sandbox.write("crowd.csv", trace);
    sandbox.write("e.toml", "duration = '1s'\nmovement = { model = 'trace', trace.file = 'crowd.csv' }");
    sandbox.exits(0, "run e.toml --engine sim --out out");
    assert!(sandbox.exits(2, "export out -o crowd.csv").stderr.contains("one of the experiment's inputs"));
    assert_eq!(sandbox.read("crowd.csv"), trace);
}

#[test]
fn a_link_is_judged_by_the_file_that_it_leads_to_and_stays_a_link() {
    let sandbox = stored();
    let link = sandbox.path("link.csv");
    symlink("paper/table.csv", &link).unwrap();
    sandbox.exits(2, "export out -o link.csv");
    sandbox.write("paper/table.csv", "mine");
    sandbox.exits(2, "export out -o link.csv");
    assert_eq!(sandbox.read("paper/table.csv"), "mine");
    sandbox.exits(0, "export out -o link.csv --force");
    sandbox.exits(0, "export out -o link.csv --runs");
    assert!(link.is_symlink() && sandbox.table("paper/table.csv").len() == 12);

    for (command, file) in [("init quick", "quick.toml"), ("compare out out --out .", "comparison.svg")] {
        symlink("nowhere", sandbox.path(file)).unwrap();
        assert!(sandbox.exits(2, command).stderr.contains("already"));
        assert!(sandbox.path(file).is_symlink() && !sandbox.path("nowhere").exists());
    }
    assert!(!sandbox.path("comparison.csv").exists());
}

#[test]
fn a_signal_in_an_export_leaves_no_file() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "run quick --engine sim --quiet --set peers=10 --record deliveries --out out");
    // The export waits at this pipe, with its file begun.
    let deliveries = sandbox.path("out/runs/point-0001-repeat-000.deliveries");
    fs::remove_file(&deliveries).unwrap();
    nix::unistd::mkfifo(&deliveries, Mode::S_IRWXU).unwrap();
    fs::create_dir(sandbox.path("rows")).unwrap();
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let mut export =
            Background::start(&sandbox, sandbox.command("export out --deliveries -o rows/x.csv"));
        wait_until("the file is begun", || !names_in(&sandbox, "rows").is_empty());
        export.signal(signal);
        export.assert_exits(Some(130));
        assert_eq!(names_in(&sandbox, "rows"), [""; 0]);
    }
}

/// Runs peerbench where writing more than so many blocks of 512 bytes to a file fails, as on a full disk.
fn with_room_for(blocks: u32, sandbox: &Sandbox, arguments: &str) -> Outcome {
    let mut shell = sandbox.command_of("sh".as_ref(), "-c");
    shell.arg(format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {arguments}"));
    finish(shell.arg(env!("CARGO_BIN_EXE_peerbench")))
}

#[test]
fn a_full_disk_leaves_nothing_that_blocks_the_retry() {
    // With 4 blocks, the first of the two files is written.
    for blocks in [0, 4] {
        let sandbox = Sandbox::new();
        assert!(with_room_for(blocks, &sandbox, "init python").stderr.contains("cannot write python"));
        assert_eq!(names_in(&sandbox, ""), [""; 0]);
        sandbox.exits(0, "init python");
    }
    let (sandbox, compare) = (stored(), "compare out out --out both");
    assert!(with_room_for(40, &sandbox, compare).stderr.contains("cannot write both/"));
    assert_eq!(names_in(&sandbox, "both"), [""; 0]);
    sandbox.exits(0, compare);
}
