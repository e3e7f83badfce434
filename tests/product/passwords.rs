//! No password is stored, shown or sent in clear.

use crate::reports::files;
use crate::support::{Outcome, Sandbox, find_program, finish, has_python, require};
use crate::target_support::with_mock;

#[test]
fn a_password_reaches_the_server_and_no_file_or_message() {
    const SECRET: &str = "hun\"ter {port} 2";
    for (accepted, code) in [("'{password}'", 0), ("'another'", 1)] {
        let Some(sandbox) = with_mock(&format!("'none', {accepted}")) else { return };
        let run = "run mock.toml --set duration=1s --set targets.mock.user=me --set targets.mock.password_env=MOCK_SECRET";
        assert!(sandbox.exits(2, run).stderr.contains("the environment has no variable of this name"));
        let outcome = finish(sandbox.command(&format!("{run} --out out")).env("MOCK_SECRET", SECRET));
        assert_eq!(outcome.code, code, "{outcome:?}");
        assert_eq!(outcome.stderr.contains("Authorization Violation for ***"), code == 1, "{outcome:?}");
        assert!(sandbox.server_log().contains("login with ***"));
        let files =
            ["out", "out/runs"].into_iter().flat_map(|folder| sandbox.path(folder).read_dir().unwrap());
        let stored = files.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok());
        assert!(stored.chain([outcome.stdout, outcome.stderr]).all(|text| !text.contains("ter {port} 2")));
    }
}

#[test]
fn a_password_that_is_typed_into_the_experiment_is_refused() {
    let sandbox = Sandbox::new();
    let target =
        "start = ['false', '{port}', '{config}']\nconfig = ''\nbots = ['false']\npassword_env = 'SECRET'";
    sandbox.write("e.toml", format!("scheme = 'mine'\n[targets.mine]\n{target}"));
    sandbox.write("server.conf", "requirepass hunter2\n");
    for setting in [
        "config=>hunter2",
        "params.token=hunter2",
        "params.url=redis://:hunter%32@host",
        r#"files=["server.conf"]"#,
        r#"bots=["false","pw=hunter2"]"#,
    ] {
        let mut run = sandbox.command(&format!("run e.toml --set 'targets.mine.{setting}'"));
        let Outcome { code, stderr, .. } = finish(run.env("SECRET", "hunter2"));
        assert!(code == 2 && stderr.contains("would be stored") && !stderr.contains("hunter2"), "{stderr}");
    }
}

/// Runs e.toml, which must fail, and asserts that no message and no stored file has 8 of these characters in a row.
#[track_caller]
fn assert_fails_without_showing(sandbox: &Sandbox, password: &str, spellings: &[&str]) -> String {
    let outcome = finish(sandbox.command("run e.toml --set peers=3 --out out").env("SECRET", password));
    assert_eq!(outcome.code, 1, "{outcome:?}");
    let mut texts = files(&sandbox.path("out"));
    texts.insert("the messages".into(), (outcome.stdout + &outcome.stderr).into());
    for (name, bytes) in texts {
        let text = String::from_utf8_lossy(&bytes);
        for spelling in spellings.iter().chain([&password]) {
            for piece in Vec::from_iter(spelling.chars()).windows(8).map(String::from_iter) {
                assert!(!text.contains(&piece), "{} has {piece}", name.display());
            }
        }
    }
    outcome.stderr
}

#[test]
fn a_token_that_redis_echoes_cut_short_is_blotted_out() {
    if !require("redis-server", find_program("redis-server").is_some()) {
        return;
    }
    let sandbox = Sandbox::new();
    let start = "['redis-server', '--bind', '{host}', '--port', '{port}', '--save', '', '--rename-command', 'HELLO', '']";
    let target = format!("start = {start}\ndriver = 'redis'\npassword_env = 'SECRET'");
    sandbox.write("e.toml", format!("scheme = 'mine'\n[targets.mine]\n{target}"));
    let token: String = (0..32).map(|number| format!("Qz{number:02}")).collect();
    assert!(assert_fails_without_showing(&sandbox, &token, &[]).contains("'***"));
}

#[test]
fn what_python_makes_of_a_password_is_blotted_out_of_the_servers_log_and_the_bots() {
    if !has_python("json") {
        return;
    }
    let script = "import base64, json, os, sys, urllib.parse
word = os.environ['SECRET']
forms = [json.dumps(word), ascii(word), word.encode(), urllib.parse.quote(word), word[3:-3], json.dumps(json.dumps(word))]
print('said', *forms, base64.b64encode(word.encode()), file=sys.stderr)
sys.exit(3)";
    let spellings =
        [r"Zw\u00f6lf B\u00f6\ud83d\ude00xk\u00e4mpfer", "Zw%C3%B6lf%20B%C3%B6", "WnfDtmxmIELDtvCf"];
    for target in [
        "start = ['python3', 'echo.py', '{port}']\ndriver = 'nats'",
        "address = '127.0.0.1:1'\nbots = ['python3', 'echo.py']",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("echo.py", script);
        sandbox
            .write("e.toml", format!("scheme = 'mine'\n[targets.mine]\n{target}\npassword_env = 'SECRET'"));
        let said = assert_fails_without_showing(&sandbox, "Zwölf Bö😀xkämpfer", &spellings);
        assert!(said.contains(r#"said "***" '***' b'***' *** *** "\"***\"" b'***"#), "{said}");
    }
}

#[test]
fn a_password_for_another_host_is_refused_unless_a_key_allows_it() {
    let sandbox = Sandbox::new();
    for (host, code) in [
        ("broker.invalid", 2),
        ("localhost.invalid", 2),
        ("192.0.2.1", 2),
        ("localhost", 0),
        ("127.0.0.2", 0),
        ("[::1]", 0),
    ] {
        let target = format!("address = '{host}:1'\ndriver = 'nats'\npassword_env = 'SECRET'");
        sandbox.write("far.toml", format!("scheme = 'far'\n[targets.far]\n{target}"));
        let said = sandbox.exits(code, "check far.toml").stderr;
        assert_eq!(said.contains("set targets.far.allow_cleartext_password = true"), code == 2, "{said}");
        assert_eq!(
            sandbox.exits(0, "check far.toml --set targets.far.allow_cleartext_password=true").stderr,
            ""
        );
    }
    // There is no such cluster file, so the refusal comes before any host is tried.
    for command in ["check", "run", "capacity --require p99_ms<100"] {
        let said = sandbox.exits(2, &format!("{command} far.toml --cluster absent.toml")).stderr;
        assert!(said.contains("allow_cleartext_password"), "{said}");
    }
}
