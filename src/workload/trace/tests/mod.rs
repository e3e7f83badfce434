//! Each format, as people save it.

mod gaps;
mod statements;

use std::fs;

use super::*;
use crate::geometry::Point;
use crate::testing::gzip;
use crate::units::{Length, Span, Time};
use crate::workload::Window;

/// Each track's name, with its milliseconds and centimetres.
type Paths = Vec<(String, Vec<(u64, i32, i32)>)>;

/// Reads these files, or their folder if there are several, with these keys of `[movement.trace]`.
fn read_files(files: &[(&str, &str)], keys: &str) -> Result<Trace, String> {
    let folder = tempfile::tempdir().unwrap();
    for &(name, text) in files {
        let bytes = if name.ends_with(".gz") { gzip(text) } else { text.into() };
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let path = if let [(name, _)] = files { folder.path().join(name) } else { folder.path().into() };
    let settings = TraceSettings { file: path.to_string_lossy().into(), ..toml::from_str(keys).unwrap() };
    Trace::read(&settings).map_err(|error| error.to_string())
}

fn read(text: &str, keys: &str) -> Trace {
    read_files(&[("t.csv", text)], keys).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[track_caller]
fn assert_files_refused(files: &[(&str, &str)], keys: &str, wanted: &str) {
    let error = read_files(files, keys).err().unwrap_or_else(|| panic!("it was read: {files:?}"));
    assert!(error.contains(wanted), "{error}\n{files:?}");
}

#[track_caller]
fn assert_refused(text: &str, keys: &str, wanted: &str) {
    assert_files_refused(&[("t.csv", text)], keys, wanted);
}

#[track_caller]
fn assert_tells(trace: &Trace, wanted: &str) {
    let facts = &trace.reading.facts;
    assert!(facts.iter().any(|fact| fact.1.contains(wanted)), "{facts:?}");
}

fn paths(trace: &Trace) -> Paths {
    let waypoint = |&(time, point): &(Time, Point)| {
        (time.since_start().as_nanos() / 1_000_000, point.x_cm(), point.y_cm())
    };
    let path = |stays: &[recorded::Stay]| stays.iter().flat_map(|it| &it.waypoints).map(waypoint).collect();
    trace.recordings.iter().map(|it| (it.name.clone(), path(&it.stays))).collect()
}

const CLEAN: &str = "time,id,x,y\n10,1,-1.5,2\n10.5,2,4,3.25\n12,1,0.5,2\n13,2,4,6\n";

/// A table with a header, and these rows for each step.
fn rows(steps: u32, of_step: impl Fn(u32) -> String) -> String {
    format!("t,id,x,y\n{}", String::from_iter((0..steps).map(of_step)))
}

fn clean_paths() -> Paths {
    vec![("1".into(), vec![(0, 0, 0), (2000, 200, 0)]), ("2".into(), vec![(500, 550, 125), (3000, 550, 400)])]
}

/// That it reads as [`CLEAN`] does, with no warning.
#[track_caller]
fn assert_clean(text: &str, keys: &str) {
    let trace = read(text, keys);
    assert_eq!((paths(&trace), trace.reading.warnings), (clean_paths(), vec![]), "{text}");
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let rows = CLEAN.split_once('\n').unwrap().1;
    let timed =
        |[a, b, c, d]: [&str; 4]| format!("t,id,x,y\n{a},1,-1.5,2\n{b},2,4,3.25\n{c},1,0.5,2\n{d},2,4,6");
    let at_seconds = |zone: &str| {
        let times = ["10", "10.5", "12", "13"].map(|second| format!("2024-01-31 14:03:{second}{zone}"));
        timed(times.each_ref().map(String::as_str))
    };
    let indexed = "0,10.0,1.0,-1.5,2.0\n1,10.5,2.0,4.0,3.25\n2,12.0,1.0,0.5,2.0\n3,13.0,2.0,4.0,6.0";
    let quiet = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r")),
        CLEAN.to_uppercase().replace(',', " , "),
        CLEAN.replace('\n', ",\n\n  \n,,,\n"),
        CLEAN.replace(',', ";").replace('.', ",").replace('-', "−"),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.replace(',', "  \t "),
        format!("# time id x/m y/m\n{}", rows.replace(',', "\t")),
        format!("% walk\n% time (s), id, x (m), y (m)\n{}", rows.replace(',', " ")),
        format!("t,id,x,y\n-,-,-,-\n{rows}"),
        format!("#time id x y\n{rows}"),
        format!("\"t\",\"id\",\"x\",\"y\"\n\"s\",\"\",\"m\",\"m\"\n{rows}"),
        CLEAN.replace(",1,", ",1.0,").replacen(",2,4", ",\"2\",\"4\"", 1),
        format!("```\n{CLEAN}# the end\n```\n"),
        "# y x time id\n2 -1.5 10 1\n3.25 4 10.5 2\n2 0.5 12 1\n6 4 13 2".into(),
        "Y (m),note,Player,x_m,T\n6,\"a, b\",2,4,13\n2,,1,0.5,12\n2,,1,-1.5,10\n2,,1,-1.5,10\n3.25,,2,4,10.5"
            .into(),
        timed(["9:59:59", "09:59:59.5", "10:00:01", "10:00:02"]),
        timed(["59:59.0", "59:59.5", "1:00:01", "1:00:02"]),
        timed(["2024-02-29T23:59:59", "2024-02-29 23:59:59.5", "2024-03-01T00:00:01", "2024-03-01T00:00:02"]),
        timed([
            "2024-03-31T00:59:59Z",
            "2024-03-31T01:59:59.5+01:00",
            "2024-03-31T03:00:01+02:00",
            "2024-03-31T01:00:02Z",
        ]),
        timed(["0 days 23:59:59", "0 days 23:59:59.500000", "1 days 00:00:01", "1 days 00:00:02"]),
        timed(["59:59.0", "59:59.5", "00:01.0", "00:02.0"]),
        at_seconds("+00:00"),
        at_seconds(" UTC"),
        format!(",time,id,x,y\n{indexed}"),
        format!(",when,who,east,north\n{indexed}"),
        format!(",0,1,2,3\n{indexed}"),
        format!("sep=|\n{}", CLEAN.replace(',', "|")),
        CLEAN.replace("id,x,y", "playerId,posX,posY"),
        timed(["1700000000.1", "1700000000.6", "1700000002.1", "1700000003.1"]),
    ];
    for text in quiet {
        assert_clean(&text, "");
    }
    let told = [
        (
            format!("Walk in the park,,,\nExported:,2024\n\n{CLEAN}"),
            "skipped line 1 (\"Walk in the park\") and 1 more",
        ),
        (format!("A walk\n{rows}"), "skipped line 1"),
        (rows.into(), "time = 1, id = 2, x = 3, y = 4"),
        (format!("10 13 -2 4 2 6\n{}", rows.replace(',', " ")), "skipped line 1"),
        (format!("{CLEAN}14,,,\n15,,,\n"), "2 rows without a position"),
        (
            "player,when,a,b\n1,10,-1.5,2\n2,10.5,4,3.25\n1,12,0.5,2\n2,13,4,6".into(),
            "time = \"when\", id = \"player\"",
        ),
        (
            "# id t a b c\n1 10 -1.5 2 0\n2 10.5 4 3.25 0\n1 12 0.5 2 0\n2 13 4 6 0".into(),
            "time = \"t\", id = \"id\"",
        ),
        (rows.replace('\n', ",7\n"), "x = 3, y = 4"),
        (CLEAN.replace("12,1", "12,1,9,9\n12,1"), "1 row with the id and time of a later one"),
        (timed(["23:59:59", "23:59:59.5", "00:00:01", "00:00:02"]), "past midnight"),
    ];
    for (text, fact) in told {
        assert_clean(&text, "");
        assert_tells(&read(&text, ""), fact);
    }
}

#[test]
fn columns_and_units_can_be_stated() {
    let rows = "1,200,9,-150,250\n2,325,9,400,262.5\n1,200,9,50,300\n2,600,9,400,325\n";
    let units = "seconds_per_unit = 0.04\nmetres_per_unit = 0.01\n";
    let numbered = format!("{units}columns = {{ time = 5, id = 1, x = 4, y = 2 }}");
    let named = format!("{units}columns = {{ time = 'Bild', id = 1, y = 'z' }}");
    let headed = format!("wer,Z,y,x,bild\n{rows}");
    for (text, keys) in [(rows, &numbered), (&headed, &numbered), (&headed, &named)] {
        assert_clean(text, keys);
    }
}

#[test]
fn a_folder_whose_files_start_apart_needs_to_be_told_whether_they_share_a_clock() {
    let files = [("p10.csv", "t,x,y\n500,1,1\n502,2,1"), ("p9.txt", "7 0 0\n8 0 3"), (".DS_Store", "?")];
    let wanted = [("p9", [(0, 0, 0), (1000, 0, 300)]), ("p10", [(0, 100, 100), (2000, 200, 100)])];
    let apart = read_files(&files, "common_clock = false").unwrap();
    assert_eq!(paths(&apart), wanted.map(|(name, path)| (name.into(), path.into())));
    assert_files_refused(&files, "", "differ by 493 s; set movement.trace.common_clock");
    assert_eq!(paths(&read_files(&files, "common_clock = true").unwrap())[1].1[0].0, 493_000);
    let noted =
        read_files(&[("p10.csv", "7.1,1,1\n9,2,1"), ("p9.txt.gz", files[1].1), ("scale.txt", "31.25")], "")
            .unwrap();
    assert_eq!(paths(&noted)[0].0, "p9");
    assert_tells(&noted, "1 file without a position: \"scale.txt\"");
    let ambiguous = [("a", "0 1 2 3\n1 1 2 3"), ("b", "0 1 2 3\n1 1 2 3")];
    assert_files_refused(&ambiguous, "", "set movement.trace.columns");
}

#[test]
fn a_bad_row_is_refused_with_its_line_and_column() {
    for (row, wanted) in [
        ("11,1,oops,2", "3: \"oops\" is not a number"),
        ("11,1,2,NaN", "4: \"NaN\" is not a number"),
        ("11,1,,2", "3: the cell is empty"),
        ("11,,1,2", "2: the id is empty"),
        ("#N/A,1,1,2", "1: \"#N/A\" is not a number"),
        ("11,1,2", "4: this row has 3 cells"),
        ("11,1,2,5,3,5", "5: this row has 6 cells"),
        ("11,1,\"1,234\",2", "3: \"1,234\" is not a number"),
        ("11,\"1,1,2", "2: a quote opens here"),
        ("10:15,1,1,2", "1: \"10:15\" is not a time, or is ambiguous"),
        ("01/02/2024 10:15:00,1,1,2", "1: \"01/02/2024 10:15:00\" is not a time"),
        ("10:15:00,1,1,2", "1: \"10:15:00\" is a clock time, and the first time is a number"),
    ] {
        let text = format!("{CLEAN}\n\n{row}\n14,1,0,0\n").replace('\n', "\r\n");
        assert_refused(&text, "", &format!("t.csv, line 8, column {wanted}"));
    }
    assert_refused("0,1,oops,2\n1,1,1,2\n", "", "line 1, column 3");
    assert_refused("0;1;1,5;2\n1;1;1.234;2\n", "", "line 2, column 3: \"1.234\" and the earlier \"1,5\"");
    assert_refused("player,when,a,b,c\n1,0,1,2,3\n", "", "found no column for time");
    assert_refused(
        "x,y,id,trip,t\n0,0,0,7,0\n3,0,1,7,1\n6,0,2,7,2",
        "",
        "id = \"id\", x = \"x\", y = \"y\"; if that is wrong, set movement.trace.columns",
    );
    assert_refused(CLEAN, "columns.x = 'east'", "found no column \"east\" for x");
    assert_refused("time,id,x,y\n", "", "no rows");
    assert_refused("$node_(0) set X_ 1\n", "", "format = \"ns2\"");
}

#[test]
fn geolifes_preamble_and_compact_dates_are_read() {
    let plt = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n\
        60,10,0,9,39744.1,2008-10-23,02:53:04\n60.001,10,0,9,39744.2,2008-10-23,02:53:54\n";
    let keys = "columns = { time = 7, x = 2, y = 1 }\ncoordinates = 'degrees'";
    assert_eq!(
        paths(&read_files(&[("a.plt", plt), ("b.plt", plt)], keys).unwrap())[0].1[1],
        (50_000, 0, 11141)
    );
    let compact =
        "t,id,x,y\n20080202155950,a,0,0\n20080202160010,a,9,0\n20080202155950,b,0,1\n20080202160010,b,9,1";
    assert_eq!(paths(&read(compact, ""))[0].1[1].0, 20_000);
}

#[test]
fn a_jump_stays_in_the_track_but_does_not_set_the_top_speed() {
    let walk = |second: u32| format!("{second},a,{},0\n{second},b,0,{}\n", second * 2, second * 9);
    let text = (0..20).map(walk).collect::<String>() + "20,a,900,0\n";
    let trace = read(&text, "");
    assert_eq!(trace.top_speed.as_metres_per_second(), 9.0);
    assert_eq!(paths(&trace)[0].1[20], (20_000, 90_000, 0));
    assert!(trace.reading.warnings[0].starts_with("1 jump at"));
}

#[test]
fn an_ns2_node_turns_from_wherever_it_is_and_waits_where_it_arrives() {
    let text = r#"# setdest
        $ns_ at 3.0 "$node_(0) setdest 6 4 1.0"
        $node_(0) set X_ 0.0
        $node_(0) set Y_ 0.0
        $node_(0) set Z_ 0.0
        $god_ set-dist 0 1 1
        $ns_ at 0.0 "$node_(0) setdest 100 0 2"
        $ns_ at 9 "$node_(0) setdest 6 0 1.5 4"
        $node_(7) set X_ 1
        $node_(7) set Y_ 1
        $ns_ at 1 "$node_(7) setdest 5 5 0"
        $ns_ at 2 "$god_ set-dist 0 1 2"
        $ns_ at 2 "$node_(7) set X_ 3"
        $ns_ at 2 "$node_(7) set Y_ 2""#;
    let trace = read(text, "format = 'ns2'");
    let paths = paths(&trace);
    assert_eq!(paths[0].1, [(0, 0, 0), (3000, 600, 0), (7000, 600, 400), (9000, 600, 400), (10_000, 600, 0)]);
    assert_eq!(paths[1].1, [(0, 100, 100), (1000, 100, 100), (2000, 100, 100), (2000, 300, 200)]);
    assert!(trace.recordings.iter().all(|recording| recording.stays[0].departure == Time::NEVER));
    for (line, wanted) in [
        ("$ns_ at 1 \"$node_(0) setdest 1 2 -3\"", "line 15, column 8: -3 cannot be negative"),
        ("$ns_ at 1 \"$node_(0) setdest 1 2\"", "line 15, column 4"),
        ("$ns_ at 1 \"$node_(3) setdest 1 2 3\"", "line 15, column 1: node 3 has no starting place"),
    ] {
        assert_refused(&format!("{text}\n{line}"), "format = 'ns2'", wanted);
    }
}

#[test]
fn a_bonnmotion_line_is_one_node() {
    let wanted: Vec<_> = clean_paths().into_iter().map(|(_, path)| path).collect();
    for text in [
        "10.5 4 3.25 13 4 6\r\n\r\n10 -1.5 2 1.2E1 0.5 2 ",
        "#3D\n10 -1.5 2 9 12 0.5 2 9\n10.5 4 3.25 9 13 4 6 9",
    ] {
        let found: Vec<_> = paths(&read(text, "format = 'bonnmotion'")).into_iter().map(|it| it.1).collect();
        assert_eq!(found, wanted);
    }
    let resting = [("walk.movements.gz", "0 1 1 5 2 2\n0 3 3 30 4 9")];
    let departure = |keys| read_files(&resting, keys).unwrap().recordings[0].stays[0].departure;
    assert_eq!([departure(""), departure("presence = 'recorded'")], [Time::NEVER, at(5)]);
    assert_refused("0 1 1\n0 1 1 5 2", "format = 'bonnmotion'", "line 2, column 6: the line ends within");
    assert_refused("0 1 1\n6 1 1 5 2 2", "format = 'bonnmotion'", "line 2, column 4: this time is before");
}

const WINDOW: Window =
    Window { warmup: Span::from_secs(3), duration: Span::from_secs(10), drain: Span::from_secs(2) };

fn at(second: u64) -> Time {
    Time::START + Span::from_secs(second)
}

#[test]
fn a_replay_centres_the_trace_measures_at_the_longest_stay_and_leaves_out_latecomers() {
    let text = "0,brief,0,0\n4,brief,4,0\n1,long,0,10\n41,long,20,10\n2,mid,5,5\n9,mid,5,5\n15,late,0,0\n30,late,1,1";
    let replay =
        |peers, metres| Replay::new(read(text, "").into(), peers, Length::from_metres(metres), WINDOW);
    let all = replay(4, 100.0).unwrap();
    assert_eq!(all.peers(), 3);
    assert_eq!(
        [0, 1, 2].map(|slot| all.stay(slot, Time::START)),
        [(at(1), None), (at(0), Some(at(4))), (at(2), Some(at(9)))]
    );
    assert_eq!(all.track(0, Time::START).position(at(11)), Point::from_metres(45.0, 55.0));
    assert!(all.warnings()[0].starts_with("only 3 of 4 tracks"));
    assert_eq!(replay(2, 20.0).unwrap().peers(), 2);
    assert_eq!(replay(5, 100.0).err().unwrap().key, "peers");
    assert_eq!(replay(4, 19.99).err().unwrap().key, "world.size");
}

#[test]
fn degrees_become_metres_where_the_header_or_the_key_says_so() {
    // At 60° north, a thousandth of a degree is 55.80 m of longitude and 111.41 m of latitude.
    let rows = "0,a,179.9995,60\n50,a,-179.9995,60\n0,b,179.9995,60\n50,b,179.9995,60.001";
    let swapped = "lat,lng,t,id\n60,179.9995,0,a\n60,-179.9995,50,a\n60,179.9995,0,b\n60.001,179.9995,50,b";
    let files = [
        (format!("t,id,lon,lat\n{rows}"), ""),
        (swapped.into(), ""),
        (format!("t,id,x,y\n{rows}"), "coordinates = 'degrees'"),
    ];
    for (text, keys) in files {
        let trace = read(&text, keys);
        assert_eq!((trace.extent, trace.reading.warnings), (Point::from_cm(5580, 11141), vec![]), "{text}");
    }
    let town = "t,id,x,y\n0,a,9.31,47.62\n2,a,9.31004,47.62002\n0,b,9.32,47.63\n2,b,9.32004,47.63002";
    assert_refused(town, "", "set movement.trace.coordinates to \"degrees\"");
    assert_refused(
        &format!("{town}\n3,b,0,1"),
        "coordinates = 'degrees'",
        "\"b\" is at longitude 0 and latitude 1",
    );
    assert_refused(&town.replace("47.63\n", "470\n"), "coordinates = 'degrees'", "a latitude from -90 to 90");
    assert_refused(
        &town.replace("x,y", "ownLat,ownLon"),
        "coordinates = 'degrees'",
        "x must be the longitude",
    );
    assert_refused(swapped, "columns = { x = 'lat', y = 'lng' }", "x must be the longitude");
}

const FCD: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- <configuration><output/></configuration> -->
<fcd-export xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <timestep time="25199.00"/>
  <timestep time="25200.00"><vehicle id="1" x="-1.5" y="2" speed="3"/></timestep>
  <timestep time="25200.50"><person id="1" y="3.25" x="4"></person></timestep>
  <timestep time="25202.00"><vehicle id="1" x="0.5" y="2"/><container id="box" x="900" y="9"/></timestep>
  <timestep time="25203.00"><person id="1" x="4" y="6"/></timestep>
</fcd-export>"#;

#[test]
fn sumos_vehicles_and_persons_depart_and_arrive_and_no_entity_is_expanded() {
    for trace in [read(FCD, "format = 'sumo-fcd'"), read_files(&[("fcd.xml.gz", FCD)], "").unwrap()] {
        assert_eq!(paths(&trace), [clean_paths().remove(0), ("person 1".into(), clean_paths().remove(1).1)]);
        assert_eq!(trace.recordings[0].stays[0].departure, at(2));
    }
    let entity = FCD.replace("x=\"0.5\"", "x=\"&far;\"");
    for (text, wanted) in [
        (entity.replace("<!-- ", "<!DOCTYPE a [<!ENTITY far \"9\">]><!-- "), "entities are not expanded"),
        (entity, "line 7, column 29: \"&far;\" is not a number"),
        (FCD.replace("</fcd-export>", ""), "cut short"),
        (FCD.replace(" y=\"6\"", ""), "has no y"),
        (FCD.replace("fcd-export", "netstate"), "its root is \"netstate\""),
    ] {
        assert_refused(&text, "format = 'sumo-fcd'", wanted);
    }
    assert_refused(FCD, "", "end its name in .xml");
    assert_files_refused(&[("walk.gpx", FCD)], "", "it is GPX, which is not read here; give a text table");
}

fn replayed(text: &str, keys: &str) -> Replay {
    let trace = read(text, keys);
    let peers = trace.tracks();
    Replay::new(trace.into(), peers, Length::from_metres(1000.0), WINDOW).unwrap()
}

#[test]
fn a_played_part_that_is_still_or_empty_is_told_with_the_key_that_mends_it() {
    let cars = |departures: [u32; 3]| {
        let car = |(node, time)| {
            format!(
                "$node_({node}) set X_ 0\n$node_({node}) set Y_ {node}\n$ns_ at {time} \"$node_({node}) setdest 200 {node} 10\"\n"
            )
        };
        departures.into_iter().enumerate().map(car).collect::<String>()
    };
    let warnings = |text: &str, keys: &str| replayed(text, keys).warnings().join("\n");
    let (morning, ns2) = (cars([25_200, 25_200, 25_201]), "format = 'ns2'\n");
    assert!(warnings(&morning, ns2).contains("no one moves in the 15 s that are played; the first move is at 25200 s, so set movement.trace.start = \"25200s\""));
    for cure in ["start = '25200s'", "presence = 'recorded'"] {
        let replay = replayed(&morning, &format!("{ns2}{cure}"));
        assert_eq!(replay.warnings(), [""; 0]);
        assert_eq!(replay.track(0, Time::START).position(at(5)).x_cm(), 45_000);
    }
    assert_eq!(
        paths(&read(&morning, "format = 'ns2'\nstart = '25205s'"))[2].1,
        [(0, 0, 200), (16_000, 16_000, 200)]
    );
    let bonnmotion = |text| warnings(text, "format = 'bonnmotion'");
    assert!(
        bonnmotion("0 0 0 1 3 0 60 3 0\n0 0 9 1 3 9 60 3 9").contains("no one moves after the warm-up's 3 s")
    );
    assert!(bonnmotion("0 0 0 60 0 0\n0 0 9 60 0 9").contains("no one moves in the part that is played"));
    assert!(warnings(&cars([0, 20, 40]), ns2).contains("2 of 3 tracks first move after the run has ended"));

    let walk = |from: u32| rows(40, |step| format!("{0},a,{step},0\n{0},b,0,{step}\n", from + step));
    assert!(warnings(&format!("{}0,c,9,9\n1,c,8,8", walk(12)), "").contains("only 0.2 peers on average"));
    assert_eq!(warnings(&walk(0), ""), "");
    assert_refused(CLEAN, "start = '2500ms'", "lower movement.trace.start");
}
