//! Game servers: how truly scripts measure them, the model of TCP's loss beside the kernel, and Luanti beside the simulator.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::command::{Row, install, number};
use crate::game_support::{SCRIPT, with_game};
use crate::scorecard::{Scorecard, Target};
use crate::support::{Sandbox, finish};

pub fn measure_precision(scorecard: &mut Scorecard) -> Result<()> {
    let point = |options: &str, keys: &str| {
        let sandbox = with_game(options, keys).context("the mock needs Python")?;
        sandbox.certify("ca", "localhost", true, 2200);
        sandbox.steer_by_inputs();
        sandbox.edit(SCRIPT, ", player.at)", ")");
        anyhow::Ok(sandbox.point(0, "mock.toml --set duration=10s").0)
    };
    let plain = point("", "")?;
    for (name, options, keys) in
        [("plain", "", ""), ("over TLS", "tls=ca-server.pem", "tls = { ca = 'ca.pem' }")]
    {
        let held =
            number(&point(&format!("hold=0.03 {options}"), keys)?, "mean_ms")? - number(&plain, "mean_ms")?;
        scorecard.add(
            &format!("a hold of 30 ms, {name}: the error"),
            (held - 30.0).abs(),
            "ms",
            Target::AtMost(2.0),
        );
    }
    let slowing = point("speed=400", "authority = 'server'")?;
    let [age, trusting_age] = [number(&slowing, "age_mean_ms")?, number(&plain, "age_mean_ms")?];
    let what = format!("a server that slows players to 4 m/s is `{}`: not `ok`", slowing["status"]);
    scorecard.add(&what, f64::from(slowing["status"] != "ok"), "", Target::AtMost(0.0));
    let what = format!("its age of {age:.1} ms, from the {trusting_age:.1} with the bots' own positions");
    scorecard.add(&what, (age / trusting_age - 1.0).abs() * 100.0, "%", Target::AtMost(10.0));
    scorecard.add("its corrections", number(&slowing, "correction_m_per_s")?, "m/s", Target::None);
    Ok(())
}

/// It needs root, or user namespaces with the right to /dev/net/tun.
pub fn measure_tcp_loss(scorecard: &mut Scorecard) -> Result<()> {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "init websocket");
    install(
        &sandbox.path(""),
        "node_modules/ws",
        "npm install --ignore-scripts --no-audit --no-fund --prefix . ws@8.23.4",
    )?;
    let world = "websocket.toml --set peers=40 --set duration=30s";
    let through_the_path = r#"--set network.delay=0ms --set targets.game.address=10.9.0.2:7000
        --set 'targets.game.start=["node","websocket_server.mjs","10.9.0.1","7000"]'"#;
    for (delay_ms, loss_pct) in [(20, 1), (20, 3), (60, 3)] {
        let out = format!("kernel-{delay_ms}-{loss_pct}");
        let mut command = Command::new("unshare");
        command
            .args(["--map-root-user", "--net", "python3"])
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/lossy_path.py"));
        command.args([delay_ms, loss_pct].map(|it: u32| it.to_string())).arg(env!("CARGO_BIN_EXE_peerbench"));
        command.args(sandbox.command(&format!("run {world} {through_the_path} --out {out}")).get_args());
        let outcome = finish(command.current_dir(sandbox.path("")));
        ensure!(outcome.code == 0, "{outcome:?}");
        let kernel = sandbox.table(&format!("{out}/summary.csv")).remove(0);
        let model = sandbox
            .point(0, &format!("{world} --set network.delay={delay_ms}ms --set network.loss_pct={loss_pct}"))
            .0;
        for (column, most) in
            [("p99_ms", Some(1.5)), ("age_p99_ms", Some(1.5)), ("mean_ms", None), ("p999_ms", None)]
        {
            let (real, modelled) = (number(&kernel, column)?, number(&model, column)?);
            let what = format!(
                "{loss_pct}% loss, {delay_ms} ms each way, {column}: {modelled:.0} modelled, {real:.0} in the kernel"
            );
            scorecard.add(
                &what,
                (real / modelled).max(modelled / real),
                "times",
                most.map_or(Target::None, Target::AtMost),
            );
        }
    }
    Ok(())
}

/// The simulated `tick` gets Luanti's own rate, and nothing is fitted.
pub fn measure_luanti(scorecard: &mut Scorecard) -> Result<()> {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "init luanti");
    let original = sandbox.read("luanti.toml");
    for step_s in [0.09, 0.03] {
        sandbox.write("step.toml", original.replace(r#""0.09""#, &format!(r#""{step_s}""#)));
        for bots in [50, 150, 400] {
            let real = sandbox.point(0, &format!("step.toml --set peers={bots}")).0;
            let tick = format!("--set scheme=tick --set schemes.tick.rate={}", 1.0 / step_s);
            let model = sandbox.point(0, &format!("step.toml --set peers={bots} --engine sim {tick}")).0;
            for column in ["age_mean_ms", "age_p99_ms", "mean_ms"] {
                let [ours, theirs] = [number(&model, column)?, number(&real, column)?];
                let statuses = [&model, &real].map(|row: &Row| &row["status"]);
                let what = format!(
                    "{bots} bots, a step of {step_s} s, {column}: `tick` {ours:.0}, Luanti {theirs:.0} {statuses:?}"
                );
                scorecard.add(&what, (ours / theirs - 1.0) * 100.0, "%", Target::None);
            }
        }
    }
    let limits = "--require 'age_p99_ms < 500' --require 'unseen_pct < 1'";
    let answer =
        finish(&mut sandbox.command(&format!("capacity luanti.toml {limits} --quiet --out capacity")));
    ensure!([0, 3].contains(&answer.code), "{answer:?}");
    eprintln!("{}", answer.stdout);
    Ok(())
}
