//! No command destroys results, or makes less of a folder in silence.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

use crate::processes::{Background, has_proc, wait_until};
use crate::reports::files;
use crate::support::{Sandbox, find_program, finish, require};

const RUN: &str = "run quick --engine sim --quiet --set repeats=2";

pub fn stored() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.exits(0, &format!("{RUN} --out out"));
    sandbox
}

#[test]
fn a_folder_without_runs_is_refused_and_left_as_it_is() {
    let sandbox = stored();
    fs::remove_dir_all(sandbox.path("out/runs")).unwrap();
    let before = files(&sandbox.path(""));
    for command in
        ["report out", "export out -o x.csv", "export out -o x.xlsx", "compare out out", "sensitivity out"]
    {
        let refusal = sandbox.exits(2, command);
        assert!(refusal.stderr.contains("has no stored run"), "{refusal:?}");
    }
    assert!(before == files(&sandbox.path("")));
}

#[test]
fn the_reference_results_are_redrawn_with_the_same_verdicts() {
    for name in ["fig4", "fig5"] {
        let sandbox = Sandbox::new();
        for (path, bytes) in
            files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("results/reference").join(name))
        {
            sandbox.write(&format!("copy/{}", path.display()), bytes);
        }
        let verdicts = || {
            let column = |table: &str, name: &str| {
                sandbox.table(table).iter().map(|row| row[name].clone()).collect::<Vec<_>>()
            };
            [
                column("copy/claims.csv", "verdict"),
                column("copy/runs.csv", "status"),
                column("copy/summary.csv", "mean_ms"),
            ]
        };
        let before = verdicts();
        std::fs::remove_file(sandbox.path("copy/claims.csv")).unwrap();
        sandbox.exits(0, "report copy");
        assert_eq!(verdicts(), before);
    }
}

#[test]
fn tables_of_more_runs_are_kept_and_the_loss_is_told_every_time() {
    let sandbox = stored();
    let whole = sandbox.read("out/summary.csv");
    fs::remove_file(sandbox.path("out/runs/point-0002-repeat-001.json")).unwrap();
    let first = sandbox.exits(0, "report out").stderr;
    assert!(
        first.contains("only 11 of the folder's 12 runs; it lacks point-0002-repeat-001.json"),
        "{first}"
    );
    assert!(first.contains("kept in out/report-of-12-runs"), "{first}");
    assert_eq!(sandbox.read("out/report-of-12-runs/summary.csv"), whole);
    assert_eq!(sandbox.table("out/runs.csv").len(), 11);

    fs::remove_file(sandbox.path("out/runs/point-0002-repeat-001.hlog")).unwrap();
    for command in ["report out", "export out -o x.csv", "compare out out"] {
        assert!(sandbox.exits(0, command).stderr.contains("only 11 of the folder's 12 runs"), "{command}");
    }
    sandbox.exits(1, "compare out out --tolerance-pct 1");
    sandbox.exits(0, &format!("{RUN} --out out --resume"));
    assert_eq!(sandbox.exits(0, "report out").stderr, "");
}

#[test]
fn resuming_a_folder_that_has_lost_its_runs_keeps_its_tables() {
    let sandbox = stored();
    let whole = sandbox.read("out/runs.csv");
    fs::remove_dir_all(sandbox.path("out/runs")).unwrap();
    assert!(sandbox.exits(0, &format!("{RUN} --out out --resume")).stderr.contains("report-of-12-runs"));
    assert_eq!(sandbox.read("out/report-of-12-runs/runs.csv"), whole);
}

#[test]
fn a_missing_log_or_scene_is_warned_of() {
    for file in ["point-0001-repeat-001.hlog", "point-0003-repeat-000.scene.json"] {
        let sandbox = stored();
        fs::remove_file(sandbox.path(&format!("out/runs/{file}"))).unwrap();
        assert!(sandbox.exits(0, "report out").stderr.contains(&format!("lacks {file}")));
        assert_eq!(sandbox.table("out/runs.csv").len(), 12);
    }
}

#[test]
fn a_record_from_elsewhere_is_named_and_left_out() {
    for (other, from, to, reason) in [
        (
            "--set network.delay=35ms",
            "0001-repeat-001",
            "0001-repeat-001",
            r#"its network.delay is "35ms", and the experiment's is "20ms""#,
        ),
        ("--set schemes.aop.refresh=2s", "0000-repeat-000", "0000-repeat-000", "its schemes.aop.refresh is"),
        ("--set 'sweep.peers=[30,100]'", "0000-repeat-000", "0000-repeat-000", "its peers is 30"),
        ("--set repeats=3", "0000-repeat-002", "0000-repeat-002", "has no repeat 2"),
        ("--set 'sweep.peers=[25,100,30]'", "0007-repeat-000", "0007-repeat-000", "has no point 7"),
        ("", "0000-repeat-000", "0000-repeat-001", "it holds the run that point-0000-repeat-000.json is for"),
    ] {
        let sandbox = stored();
        sandbox.exits(0, &format!("{RUN} {other} --out other"));
        let record = format!("out/runs/point-{to}.json");
        let replaces = usize::from(sandbox.path(&record).exists());
        sandbox.write(&record, sandbox.read(&format!("other/runs/point-{from}.json")));
        let warnings = sandbox.exits(0, "report out").stderr;
        assert!(
            warnings.contains(&format!("{record} does not belong")) && warnings.contains(reason),
            "{warnings}"
        );
        assert_eq!(sandbox.table("out/runs.csv").len(), 12 - replaces);
    }
}

#[test]
fn records_without_a_fingerprint_are_known_by_their_settings() {
    let sandbox = Sandbox::new();
    sandbox.write("walk.csv", "time,id,x,y\n0,a,0,0\n20,a,50,0\n0,b,10,10\n20,b,60,10\n0,c,5,5\n20,c,5,50\n");
    sandbox.write("rtt.csv", "from,to,rtt\na,b,20\nb,a,20\n");
    let experiment = "duration = '1s'\nnetwork.latency_matrix.file = 'rtt.csv'\nmovement.trace.file = 'walk.csv'
        [sweep]\nscheme = ['aop', 'server']\nmovement.model = ['trace', 'static']\nschemes.aop.refresh = ['1000ms', '0.5s']
        [[extra_points]]\nscheme = 'p2p'\npeers = 9\nnetwork.delay = '1ms'";
    sandbox.write("e.toml", experiment);
    sandbox.exits(0, "run e.toml --engine sim --out sweep");
    sandbox.exits(0, "capacity quick --max-peers 120 --out search");
    for folder in ["sweep", "search"] {
        let (manifest, runs) =
            (format!("{folder}/manifest.json"), sandbox.read(&format!("{folder}/runs.csv")));
        sandbox.write(&manifest, sandbox.read(&manifest).replace("experiment_sha256", "unknown"));
        assert!(!sandbox.exits(0, &format!("report {folder}")).stderr.contains("belong"));
        assert_eq!(sandbox.read(&format!("{folder}/runs.csv")), runs);
    }
}

#[test]
fn a_start_that_was_killed_is_taken_up_and_partial_files_are_cleared() {
    for resume in ["", "--resume"] {
        let sandbox = Sandbox::new();
        sandbox.write("rtt.csv", "from,to,rtt\na,b,20\nb,a,20\n");
        for (file, text) in
            [(".lock", ""), ("inputs/rtt.csv", "from,to"), (".experiment.toml.77.partial", "na")]
        {
            sandbox.write(&format!("out/{file}"), text);
        }
        let run = format!("{RUN} --set network.latency_matrix.file=rtt.csv --out out");
        sandbox.exits(0, &format!("{run} {resume}"));
        assert_eq!(sandbox.read("out/inputs/rtt.csv"), sandbox.read("rtt.csv"));
        sandbox.write("out/runs/.point-0000-repeat-000.json.77.partial", "{");
        sandbox.exits(0, &format!("{run} --resume"));
        assert!(files(&sandbox.path("out")).keys().all(|path| !path.to_string_lossy().ends_with(".partial")));
    }
}

#[test]
fn a_file_system_without_locks_gets_a_warning() {
    if !require("a C compiler on Linux", cfg!(target_os = "linux") && find_program("cc").is_some()) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("no_locks.c", include_str!("../programs/no_locks.c"));
    assert_eq!(
        finish(&mut sandbox.command_of("cc".as_ref(), "-shared -fPIC -o no_locks.so no_locks.c")).code,
        0
    );
    for (errno, resume) in [("38", ""), ("524", "--resume")] {
        let mut command = sandbox.command(&format!("{RUN} --out out {resume}"));
        let outcome =
            finish(command.env("LD_PRELOAD", sandbox.path("no_locks.so")).env("FLOCK_ERRNO", errno));
        assert!(outcome.code == 0 && outcome.stderr.contains("cannot lock"), "{outcome:?}");
    }
}

#[test]
fn a_low_limit_on_processes_is_named() {
    let Some(bash) = find_program("bash") else {
        require("bash", false);
        return;
    };
    let sandbox = Sandbox::new();
    // Root is exempt from the limit, and another user may not reach the build folder.
    fs::copy(env!("CARGO_BIN_EXE_peerbench"), sandbox.path("peerbench")).unwrap();
    fs::set_permissions(sandbox.path(""), std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    for (limit, command) in [(1, "run quick --engine sim"), (1, "run quick"), (6, "run quick"), (6, "doctor")]
    {
        let mut shell =
            sandbox.command_of(&bash, &format!("-c 'ulimit -u {limit} && exec ./peerbench {command}'"));
        if nix::unistd::geteuid().is_root() {
            shell.uid(54_321).gid(54_321);
        }
        let refusal = finish(&mut shell);
        assert!(
            refusal.code == 2 && refusal.stderr.contains(&format!("`ulimit -u`, which is {limit}")),
            "{refusal:?}"
        );
    }
}

#[test]
fn resuming_an_edited_experiment_pools_nothing_of_the_old_one_and_keeps_its_records() {
    let sandbox = stored();
    let record = sandbox.read("out/runs/point-0004-repeat-000.json");
    let edited = sandbox.read("out/experiment.toml").replace(r#"delay = "20ms""#, r#"delay = "80ms""#);
    sandbox.write("out/experiment.toml", edited.replace("repeats = 2", "repeats = 3"));
    let warnings = sandbox.exits(0, "run out/experiment.toml --engine sim --out out --resume").stderr;
    assert!(
        warnings.contains(r#"its network.delay is "20ms""#) && warnings.contains("left-out"),
        "{warnings}"
    );
    assert_eq!(sandbox.table("out/summary.csv")[4]["mean_ms"], "160");
    assert_eq!(sandbox.read("out/left-out-1/point-0004-repeat-000.json"), record);
}

#[test]
fn an_export_replaces_nothing_that_a_folder_keeps() {
    let sandbox = stored();
    for kept in ["out/inputs/rtt.csv", "out/report-of-20-runs/summary.csv"] {
        sandbox.write(kept, "kept");
        sandbox.exits(2, &format!("export out -o {kept} --force"));
        assert_eq!(sandbox.read(kept), "kept");
    }
    std::os::unix::fs::symlink("out/summary.csv", sandbox.path("link.csv")).unwrap();
    assert!(sandbox.exits(2, "export out --runs -o link.csv --force").stderr.contains("own files"));
    sandbox.exits(0, "export out -o out/mine.csv");
}

#[test]
fn a_second_copy_of_the_tables_replaces_no_earlier_one() {
    let sandbox = stored();
    sandbox.write("out/report-of-12-runs/summary.csv", "kept");
    fs::remove_file(sandbox.path("out/runs/point-0002-repeat-001.json")).unwrap();
    assert!(sandbox.exits(0, "report out").stderr.contains("kept in out/report-of-12-runs-2"));
    assert_eq!(sandbox.read("out/report-of-12-runs/summary.csv"), "kept");
}

#[test]
fn nothing_is_written_into_a_folder_that_a_sweep_has_locked() {
    let sandbox = stored();
    let (lock, before) = (fs::File::open(sandbox.path("out/.lock")).unwrap(), files(&sandbox.path("out")));
    lock.lock().unwrap();
    let resume = format!("{RUN} --out out --resume");
    for command in ["report out", "export out -o out/x.csv", "plot out -o out/quick.png --force", &resume] {
        assert!(sandbox.exits(2, command).stderr.contains("another peerbench is writing"), "{command}");
    }
    assert!(before == files(&sandbox.path("out")));
    sandbox.exits(0, "export out -o x.csv");
}

#[test]
fn reports_go_side_by_side_and_a_sweep_waits_for_them() {
    if !has_proc() {
        return;
    }
    let sandbox = stored();
    let lock = fs::File::open(sandbox.path("out/.lock")).unwrap();
    lock.lock_shared().unwrap();
    sandbox.exits(0, "report out");
    let mut sweep = Background::start(&sandbox, sandbox.command(&format!("{RUN} --out out --resume")));
    let inode = format!(":{} ", lock.metadata().unwrap().ino());
    wait_until("the sweep waits for the lock", || {
        fs::read_to_string("/proc/locks").unwrap().lines().any(|it| it.contains("->") && it.contains(&inode))
    });
    lock.unlock().unwrap();
    sweep.assert_exits(Some(0));
}

#[test]
fn resuming_repeats_the_runs_whose_files_are_cut_and_no_others() {
    let sandbox = Sandbox::new();
    let run = format!("{RUN} --record deliveries --out out");
    sandbox.exits(0, &run);
    let whole = files(&sandbox.path("out/runs"));
    let cut = ["0000-repeat-001.deliveries", "0001-repeat-000.hlog", "0002-repeat-000.scene.json"];
    for name in cut.map(|name| format!("point-{name}")) {
        let bytes = &whole[Path::new(&name)];
        sandbox.write(&format!("out/runs/{name}"), &bytes[..bytes.len() - 2]);
    }
    fs::remove_file(sandbox.path("out/runs/point-0003-repeat-000.deliveries")).unwrap();
    let warnings = sandbox.exits(0, &format!("{run} --resume")).stderr;
    assert_eq!(warnings.matches("is damaged or missing").count(), 4, "{warnings}");
    let now = files(&sandbox.path("out/runs"));
    let changed = Vec::from_iter(whole.keys().filter(|name| whole[*name] != now[*name]));
    // A record has its run's wall time.
    assert!(changed.len() == 4 && changed.iter().all(|it| it.extension().unwrap() == "json"), "{changed:?}");
    assert!(sandbox.path(&format!("out/left-out-1/point-{}", cut[0])).exists());
    assert_eq!(sandbox.table("out/runs.csv").len(), 12);
}

#[test]
fn a_comparison_names_an_input_whose_contents_differ() {
    let sandbox = Sandbox::new();
    for (folder, rtt) in [("a", 20), ("same", 20), ("b", 60)] {
        sandbox.write("rtt.csv", format!("from,to,rtt\na,b,{rtt}\nb,a,{rtt}\n"));
        sandbox.exits(0, &format!("{RUN} --set network.latency_matrix.file=rtt.csv --out {folder}"));
    }
    assert!(sandbox.exits(0, "compare a b").stdout.contains("The contents of inputs/rtt.csv differ"));
    assert!(!sandbox.exits(0, "compare a same").stdout.contains("rtt.csv"));
}
