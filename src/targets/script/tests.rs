use super::*;
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::protocol::{Constants, PositionReport, Setup};
use crate::random::Seed;
use crate::targets::{Breakdown, Cue, Effect, Statement};
use crate::units::{Bandwidth, Length, Time};

/// What bot 7 does when it is opened, and then gets each of these messages.
fn run(text: &str, messages: &[&str]) -> Result<Vec<String>, String> {
    let (source, constants) = (Source::compile("lib/bots.lua", text.into())?, Constants::of_the_paper());
    let settings =
        &toml::from_str("transport = 'websocket'\nparams = { room = 'a', sizes = [1, 2.5] }").unwrap();
    let (seed, id) = (Seed::of_run(1, 0), NodeId::from_index(7));
    let spec = ScriptSpec {
        source: &source,
        settings,
        password: None,
        constants: &constants,
        seed,
        bots: 1,
        nodes: 9,
        first_bot: 7,
    };
    let setup = Setup {
        id,
        uplink: Bandwidth::UNLIMITED,
        aoi_radius: Length::from_cm(900),
        constants: constants.clone(),
    };
    let (mut bot, mut effects) = (Script::load(&spec, drop)?.bot(&setup)?, Vec::new());
    let open = Cue::Open(PositionReport::new(Point::from_cm(3, 4), Time::START));
    for cue in [open].into_iter().chain(messages.iter().map(|it| Cue::Message(it.as_bytes()))) {
        if let Err(Breakdown::Run(reason)) = bot.respond(Time::START, cue, &mut effects) {
            return Err(reason);
        }
    }
    let word = |effect| match effect {
        Effect::Send { bytes, .. } => String::from_utf8(bytes).unwrap(),
        Effect::Say(Statement::Show { sightings, is_snapshot }) => {
            format!(
                "{:?} {is_snapshot}",
                Vec::from_iter(sightings.iter().map(|it| (it.peer.index(), it.position.x_cm())))
            )
        }
        Effect::Say(Statement::Hide(peer)) => format!("hide {peer}"),
        _ => "other".into(),
    };
    Ok(effects.into_iter().map(word).collect())
}

fn on_open(code: &str) -> Result<Vec<String>, String> {
    run(&format!("return {{ open = function(bot, at)\n{code}\nend }}"), &[])
}

#[test]
fn a_bot_has_the_fields_of_the_lines() {
    let fields =
        "bot.id, bot.now, at.x, at.y, at.aoi_radius, bot.params.room, bot.params.sizes, bot.constants.peers";
    assert_eq!(
        on_open(&format!("bot:send(json.encode {{ {fields} }})")).unwrap(),
        [r#"[7,0,3,4,900,"a",[1,2.5],250]"#]
    );
}

#[test]
fn json_comes_back_as_it_went_at_any_size() {
    let echo = "return { message = function(bot, data) bot:send(json.encode(json.decode(data))) end }";
    for size in [1, 15, 16, 17, 300] {
        let keys = serde_json::Map::from_iter((0..size).map(|it| (format!("k\"é{it}"), it.into())));
        let value =
            serde_json::json!([keys, Vec::from_iter(0..size), -1.5, true, "\u{0}😀", 9007199254740991u64]);
        let back = run(echo, &[&value.to_string()]).unwrap().remove(0);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&back).unwrap(), value);
    }
    let empty = on_open("bot:send(json.encode { {}, json.array {}, json.null, json.decode '{\"a\":null}' })");
    assert_eq!(empty.unwrap(), ["[{},[],null,{}]"]);
    assert_eq!(on_open("bot:send(json.encode { 6 / 2, { [7] = 1.5 } })").unwrap(), [r#"[3,{"7":1.5}]"#]);
    assert!(run(echo, &[r#"["a\ud83d"]"#]).unwrap()[0].starts_with("[\"a\u{fffd}"));
    for text in [r#"{"b":[]}"#, "[null,1,null]", "9.223372036854776e+18"] {
        assert_eq!(run(echo, &[text]).unwrap(), [text]);
    }
    assert!(run(echo, &["{} x"]).unwrap_err().contains("trailing characters at line 1 column 4, in: {} x"));
    assert!(
        run(echo, &[&("[".repeat(100_000) + &"]".repeat(100_000))]).unwrap_err().contains("over 128 deep")
    );
}

#[test]
fn a_snapshot_is_all_that_its_call_shows_and_does_not_hide_again() {
    let calls = "bot:show(1, 10, 0) bot:show('2', 20.4, 0) bot:snapshot() bot:show(3.0, 30, 0) bot:hide(1)";
    assert_eq!(on_open(calls).unwrap(), ["hide peer 1", "[(2, 20), (3, 30)] true"]);
    assert_eq!(on_open("bot:snapshot()").unwrap(), ["[] true"]);
}

#[test]
fn each_mistake_is_named_with_its_line_and_its_bot() {
    for (code, cause) in [
        ("bot.send('a')", "call it with a colon"),
        ("bot:send { 1 }", "`data` must be a string, and is a table"),
        ("bot:send('\\xff')", "use bot:send_binary"),
        ("bot:show('anna', 1, 2)", "bot:show: argument 1 must be a number, and is a string"),
        ("bot:show(1.5, 1, 2)", "`peer` must be a bot's id, and is 1.5"),
        ("bot:show(1, 2)", "`y` must be a number, and is nil"),
        ("bot:show(1, 0 / 0, 2)", "`x` must be a number"),
        ("bot:deliver(5)", "no one has published"),
        ("bot:at(1e12, 0)", "over 10,000 km"),
        ("bot:timer(0.5)", "in microseconds"),
        ("while true do bot:timer(1000) end", "1000 timers"),
        ("while true do bot:connected() end", "over 100,000 things"),
        ("error('mine', 0)", "mine"),
        ("local t = {} t.t = t json.encode(t)", "json.encode: "),
        ("local t = { ('x'):rep(1e6) } for _ = 1, 40 do t = { t, t } end json.encode(t)", "over 16 MiB"),
        ("setmetatable({}, { __gc = print })", "no __gc"),
        ("json.decode(('1'):rep(2e7))", "over 16 MiB"),
        ("require 'socket'", "no files, clock or modules"),
        ("os.execute 'true'", "no files, clock or modules"),
        ("load 'return 1'", "no files, clock or modules"),
        ("dofile 'x'", "no files, clock or modules"),
    ] {
        let error = on_open(code).unwrap_err();
        assert!(
            error.starts_with("bots.lua:2: ") && error.contains(cause) && error.ends_with("(bot 7)"),
            "{code}: {error}"
        );
    }
    assert!(run("return { mesage = print }", &[]).unwrap_err().contains("message"));
    assert!(run("function open() end", &[]).unwrap_err().contains("a table of its functions"));
    assert!(run("#!/usr/bin/lua\nreturn {", &[]).unwrap_err().starts_with("bots.lua:2: "));
}
