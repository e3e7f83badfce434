//! A real server's CPU and memory are right, or empty.

use crate::processes::{Background, has_proc};
use crate::support::number;
use crate::target_support::with_mock;

#[test]
fn memory_that_workers_share_counts_once() {
    let Some(sandbox) = with_mock("'forks'").filter(|_| has_proc()) else { return };
    let (row, _) = sandbox.point(0, "mock.toml --set duration=1s");
    assert!((100.0..200.0).contains(&number(&row, "server_memory_mb")), "{row:?}");
}

#[test]
fn children_that_end_between_two_readings_count() {
    let Some(sandbox) = with_mock("'errands'").filter(|_| has_proc()) else { return };
    // They take a third of a core, or less on a busy machine. Those that are seen take 2%.
    let (row, _) = sandbox.point(0, "mock.toml --set duration=4s --set peers=2");
    assert!((8.0..50.0).contains(&number(&row, "server_cpu_pct")), "{row:?}");
}

#[test]
fn a_server_that_a_launcher_only_asks_for_has_no_figures_until_pid_finds_it() {
    let Some(sandbox) = with_mock("'none'").filter(|_| has_proc()) else { return };
    let launcher = "start = ['sh', '-c', 'echo $0 > port; exec sleep 600', '{port}']\n# ";
    sandbox.edit("mock.toml", "start = ", launcher);
    let point = |code, pid: &str| {
        sandbox.write("port", "");
        let engine = "until [ -s port ]; do sleep 0.05; done; echo $$ > pid; exec python3 mock_nats.py $(cat port) none";
        let _engine =
            Background::start(&sandbox, sandbox.command_of("sh".as_ref(), &format!("-c '{engine}'")));
        sandbox.point(code, &format!("mock.toml --set duration=1s {pid}")).0
    };
    let row = point(0, "");
    assert_eq!([&row["missed"], &row["server_cpu_pct"], &row["server_memory_mb"]], ["0", "", ""]);
    assert!(row["note"].contains("no descendant of `start`"), "{row:?}");

    let row = point(0, r#"--set 'targets.mock.pid=["cat","pid"]'"#);
    assert!(number(&row, "server_memory_mb") > 5.0 && !row["note"].contains("no descendant"), "{row:?}");
    assert!(
        point(1, r#"--set 'targets.mock.pid=["echo","up"]'"#)["note"].contains("needs a process's number")
    );
}
