//! Types the tutorial's commands, and holds its printed output against the real one.

use std::path::Path;

use crate::programs::has_python;
use crate::support::{Sandbox, finish};

#[test]
fn the_tutorial_the_readme_and_the_page_on_explaining_print_what_they_show() {
    if !has_python() {
        return;
    }
    let folder = Path::new(env!("CARGO_BIN_EXE_peerbench")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    for (page, least) in [
        (include_str!("../../docs/tutorial.md"), 8),
        (include_str!("../../README.md"), 4),
        (include_str!("../../docs/explain.md"), 4),
    ] {
        let sandbox = Sandbox::new();
        let sessions = page.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
        let steps: Vec<&str> = sessions.flat_map(|session| session.split("\n$ ").skip(1)).collect();
        assert!(steps.len() >= least);
        for step in steps {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let outcome = finish(sandbox.command_of("sh".as_ref(), "-c").arg(line).env("PATH", &path));
            let printed = format!("{}{}", outcome.stdout, outcome.stderr);
            assert_eq!(outcome.code, i32::from(shown.contains("not met: ")), "{line}\n{printed}");
            for wanted in shown.lines().filter(|it| *it != "...") {
                assert!(
                    printed.lines().any(|it| it == wanted),
                    "{line} does not print\n{wanted}\nbut\n{printed}"
                );
            }
        }
    }
}
