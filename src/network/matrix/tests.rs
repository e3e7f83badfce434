//! Each form, as people save them.

use super::table::MAX_SITES;
use super::*;
use crate::testing::gzip;

/// A file that begins with a brace is JSON.
fn try_read(text: &str, keys: &str) -> Result<Matrix, String> {
    read_as(if text.starts_with('{') { ".json" } else { ".csv" }, text.into(), keys)
}

fn read_as(ending: &str, bytes: Vec<u8>, keys: &str) -> Result<Matrix, String> {
    let file = tempfile::NamedTempFile::with_suffix(ending).unwrap();
    std::fs::write(&file, bytes).unwrap();
    let settings =
        MatrixSettings { file: file.path().to_string_lossy().into(), ..toml::from_str(keys).unwrap() };
    Matrix::read(&settings).map_err(|error| error.to_string())
}

fn read(text: &str, keys: &str) -> Matrix {
    try_read(text, keys).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[track_caller]
fn assert_refused(text: &str, keys: &str, wanted: &str) {
    let error = try_read(text, keys).err().unwrap_or_else(|| panic!("it was read: {text}"));
    assert!(error.contains(wanted), "{error}\n{text}");
}

/// The one-way milliseconds and the facts of a file of one-way milliseconds.
fn delays(text: &str) -> (Vec<Vec<f64>>, String) {
    delays_with(text, "")
}

fn delays_with(text: &str, keys: &str) -> (Vec<Vec<f64>>, String) {
    let matrix = read(text, &format!("round_trip = false\n{keys}"));
    assert_eq!(matrix.reading.warnings, [""; 0]);
    let rows = matrix.table.rows.iter().map(|row| row.iter().map(|delay| delay.as_millis_f64()).collect());
    (rows.collect(), String::from_iter(matrix.reading.facts.iter().map(|fact| format!("{}\n", fact.1))))
}

#[test]
fn every_form_of_one_matrix_reads_the_same() {
    let wanted = [[10.0, 10.0, 20.5], [11.0, 11.0, 30.0], [21.0, 31.0, 21.0]];
    let list = "a,b,10\na,c,20.5\nb,a,11\nb,c,30\nc,a,21\nc,b,31";
    let forms = [
        "0,10,20.5\n11,0,30\n21,31,0".into(),
        "\u{feff}0;10;20,5\r\n\r\n11;0;30\r\n21;31;0\r\n".into(),
        "  0  10 20.5\n 11   0   30\n 21  31    0\n".into(),
        "\t10\t20.5\n11\t\t30\n21\t31\t\n".into(),
        ",a,b,c\na,-,10,20.5\nb,11,-,30\nc,21,31,-".into(),
        "from/to,C,A Coruña,B\nA Corun\u{303}a,20.5,0,10\nb,30,11,0\nc,0,21,31".into(),
        "a b c\na 0 10 20.5\nb 11 0 30\nc 21 31 0".into(),
        "a,b,c\n0,10,20.5\n11,0,30\n21,31,0".into(),
        "a,0,10,20.5\nb,11,0,30\nc,21,31,0".into(),
        ",0,1,2\n0,0,10,20.5\n1,11,0,30\n2,21,31,0".into(),
        "site,7,8,12\n7,0,10,20.5\n8,11,0,30\n12,21,31,0".into(),
        "0,1,2\n0,10,20.5\n11,0,30\n21,31,0".into(),
        list.into(),
        list.replace('a', "1").replace('b', "2").replace('c', "3").replace(',', " "),
        format!("From, To, Value\n{list}\na,a,0\na,b,10"),
        format!("here;there;ping\n{}", list.replace(',', ";").replace('.', ",")),
        format!("from,to,value\n-,-,ms\n{list}"),
        "source,destination,min,avg,max\na,b,9,10,99\na,c,9,20.5,99\nb,a,9,11,99\nb,c,9,30,99\nc,a,9,21,99\nc,b,9,31,99".into(),
        "Delay (ms),n,dst,src\n10,1,b,a\n20.5,1,c,a\n11,1,a,b\n30,1,c,b\n21,1,a,c\n31,1,b,c".into(),
    ];
    for text in &forms {
        assert_eq!(delays(text).0, wanted, "{text}");
        let (titled, facts) =
            delays(&format!("Our own measured delays between sites\n\n{}", text.replace('\u{feff}', "")));
        assert!(titled == wanted && facts.contains("skipped line 1"), "{text}\n{facts}");
    }
}

#[test]
fn the_smallest_tables_are_told_from_the_shortest_lists() {
    for text in
        ["0,5\n6,0", ",a,b\na,0,5\nb,6,0", "from,to,value\na,b,5\nb,a,6", "a,b,5\nb,a,6", "0,1,5\n1,0,6"]
    {
        assert_eq!(delays(text).0, [[5.0, 5.0], [6.0, 6.0]], "{text}");
    }
    let symmetric = [[5.0, 5.0, 6.0], [5.0, 5.0, 7.0], [6.0, 7.0, 6.0]];
    for text in
        ["0,1,5\n0,2,6\n1,2,7", ",5,6\n5,,7\n6,7,", "0,5,6\n5,0,7\n6,7,0", ",a,b,c\na,,,\nb,5,,\nc,6,7,"]
    {
        assert_eq!(delays(text).0, symmetric, "{text}");
    }
}

#[test]
fn a_gap_takes_the_reverse_direction_and_the_median_only_when_asked() {
    let text = "0,10,,70\n0,0,20,30\n0,22,0,40\n70,30,40,0";
    let (rows, facts) = delays_with(text, "fill = 'median'");
    assert_eq!((rows[1][0], rows[0][2], rows[2][0]), (10.0, 30.0, 30.0));
    assert!(facts.contains("3: 1 from the reverse direction, 2 the median"), "{facts}");
    let remedy = "add those, or set network.latency_matrix.fill";
    assert_refused(text, "", &format!("1 pair of sites, such as \"1\" and \"3\"; {remedy}"));
}

#[test]
fn what_a_file_states_is_applied_and_a_key_that_contradicts_it_is_refused() {
    let (seconds, one_way, round_trip) = ("unit = 's'", "round_trip = true", "round_trip = false");
    let map = r#"{"a": {"b": 1800}, "b": {"a": 1800}}"#;
    for (text, one_way_us, contradiction) in [
        ("from,to,rtt_us\na,b,1800", 900, "unit = 'ms'"),
        ("from,to,rttMicros\na,b,1800", 900, round_trip),
        ("from,to,n,RTT (µs)\na,b,5,1800", 900, seconds),
        ("from,to,rtt_us_min\na,b,1800", 900, seconds),
        ("from,to,rtt (min)\na,b,80", 40_000, round_trip),
        ("from,to,delay\n,,s\na,b,0.08", 40_000, "unit = 'ms'"),
        ("src,dst,n,one_way_ms\na,b,5,40", 40_000, one_way),
        ("src,dst,\"delay (one-way, us)\"\na,b,40", 40, one_way),
        ("from,to,1-way delay\na,b,21", 21_000, one_way),
        ("from,to,ow_delay_ms\na,b,21", 21_000, one_way),
        ("from,to,one_way_ms\na,b,21", 21_000, one_way),
        ("from,to,OWD\na,b,21", 21_000, one_way),
        ("src,dst,type,value\na,b,one-way,40", 40_000, one_way),
        ("src,dst,value,unit\na,b,1800,us\na,b,1.8,ms", 900, seconds),
        ("a b 1800us\nb a 1.8ms", 900, seconds),
        ("a b 0.08 s\nb a 80 ms", 40_000, seconds),
        ("RTT (us),a,b\na,0,1800\nb,1800,0", 900, round_trip),
        ("one way [s],a,b,c\na,0,0.04,1\nb,1,0,1\nc,1,1,0", 40_000, one_way),
        (",a,b,c\n,us,us,us\na,0,1800,1\nb,1,0,1\nc,1,1,0", 900, seconds),
        (",a (us),b (us),c (us)\na,0,1800,1\nb,1,0,1\nc,1,1,0", 900, seconds),
        (&format!(r#"{{"about": {{"unit": "microseconds"}}, "data": {map}}}"#), 900, seconds),
        (&format!(r#"{{"one_way_us": {map}}}"#), 1800, one_way),
        (&map.replacen('{', r#"{"unit": "us", "round_trip": false, "#, 1), 1800, one_way),
        (r#"{"a": {"b": "0.08 s"}, "b": {}}"#, 40_000, "unit = 'ms'"),
    ] {
        assert_eq!(read(text, "").delay(0, 1), Span::from_nanos(one_way_us * 1000), "{text}");
        let key = contradiction.split(' ').next().unwrap();
        assert_refused(text, contradiction, &format!("network.latency_matrix.{key} says otherwise"));
    }
    let agreed = read("from,to,rtt_us\na,b,1800", "unit = 'us'\nround_trip = true");
    assert_eq!(agreed.median, Span::from_nanos(900_000));
    let trees =
        "ash birch 40ms\nash cedar 90ms\nbirch ash 42ms\nbirch cedar 60ms\ncedar ash 88ms\ncedar birch 62ms";
    let trees = read(trees, "");
    assert_eq!((trees.sites(), [trees.shortest, trees.longest]), (3, [20, 45].map(Span::from_millis)));
}

#[test]
fn what_a_file_leaves_open_is_refused_until_the_named_key_settles_it() {
    for (text, key, value, one_way_us) in [
        ("0 0.08\n0.08 0", "unit", "'s'", 40_000),
        ("0 0.08\n0.08 0", "unit", "'ms'", 40),
        ("0 80000\n80000 0", "unit", "'us'", 40_000),
        ("# delays in us\n0 1800\n1800 0", "unit", "'us'", 900),
        ("from,to,rtt (ticks)\na,b,80", "unit", "'ms'", 40_000),
        ("One-way delays between our sites\n0,40\n40,0", "round_trip", "false", 40_000),
        ("src,dst,bandwidth\na,b,80\nb,a,80", "column", "'bandwidth'", 40_000),
        ("src,dst,ping,time_ms\na,b,1,80\nb,a,2,80", "column", "'time_ms'", 40_000),
        ("0,1,2,3\n1,0,10,20\n2,10,0,30\n3,20,30,0", "numbered", "true", 5000),
        ("0,1,2,3\n1,0,10,20\n2,10,0,30\n3,20,30,0", "numbered", "false", 500),
        ("from\tto\trtt\na\tb\t1,234", "decimal", "','", 617),
        ("from;to;rtt\na;b;1,234\nb;a;987", "decimal", "'.'", 617_000),
        ("from,to,rtt\na,b,\"1,234.5\"", "decimal", "'.'", 617_250),
        ("from;to;rtt\na;b;1\u{a0}234,5\nb;a;9,5", "decimal", "','", 617_250),
        ("from|to|rtt\na|b|80", "separator", "'|'", 40_000),
    ] {
        assert_refused(text, "", &format!("network.latency_matrix.{key}"));
        let settled = read(text, &format!("{key} = {value}"));
        assert_eq!(settled.delay(0, 1), Span::from_nanos(one_way_us * 1000), "{text}");
    }
    let misspelt = "from,to,rtt\nOslo,Rome,40\nRome,oslo,42";
    assert_refused(misspelt, "", "network.latency_matrix.exact_names");
    assert_eq!(read(misspelt, "exact_names = true\nfill = 'median'").sites(), 3);
}

#[test]
fn the_order_of_a_files_sites_changes_only_their_numbers() {
    let forward = read("s9,s10,10\ns9,Zug,20\ns10,Zug,30\ns9,s9,2", "");
    let backward = r#"{"Zug": {"s10": 30, "s9": 20}, "s10": {"s9": 10}, "s9": {"s9": 2}}"#;
    let backward = read(backward, "");
    assert_eq!(forward.table.labels, ["s9", "s10", "Zug"]);
    assert_eq!((&forward.table.rows, &forward.diagonal), (&backward.table.rows, &backward.diagonal));
    assert_eq!([&forward, &backward].map(|it| it.name(it.find("1").unwrap())), ["s9", "Zug"]);
}

#[test]
fn a_long_file_that_is_no_square_is_not_said_to_have_too_many_sites() {
    let pairs = (0..3600).map(|pair| format!("s{},s{},5,{}\n", pair / 60, pair % 60, 20 + pair % 60));
    let list = format!("place_a,place_b,pings,rtt_avg\n{}", String::from_iter(pairs));
    let refusal = try_read(&list, "").err().unwrap();
    assert!(refusal.contains("site_columns") && !refusal.contains("limit"), "{refusal}");
    assert_eq!(read(&list, "site_columns = ['place_a', 'place_b']").sites(), 60);
    for rows in [5, 5000] {
        assert_refused(&"7\n".repeat(rows), "", "each row has one number, so it is no matrix");
    }
}

#[test]
fn a_log_may_name_its_sites_and_mark_its_gaps_in_its_own_way() {
    assert_eq!(delays("latency,node1,node2\n30,1,2\n31,2,1").0, [[30.0; 2], [31.0; 2]]);
    let log = "city1,city2,min,avg,max\na,b,1,80,99\nb,a,-1,-1,-1\na,b,1,80,99";
    let sites = "site_columns = ['city1', 'city2']";
    assert_refused(log, "", "network.latency_matrix.site_columns");
    assert_refused(log, sites, "network.latency_matrix.gap");
    assert_eq!(read(log, &format!("{sites}\ngap = '-1'")).delay(1, 0), Span::from_millis(40));
    assert_eq!(read("0 80\nNaN 0", "gap = 'NaN'").delay(1, 0), Span::from_millis(40));
}

#[test]
fn a_bad_matrix_is_refused_with_its_line_and_column() {
    for (text, wanted) in [
        ("0,1,2,3\n1,0,x,3\n1,2,0,3\n1,2,3,0", "line 2, column 3: \"x\" is not a number"),
        ("0,1,2,3\n1,0,2,3\nx,2,0,3\n1,2,3,0", "line 3, column 1: \"x\" is not a number"),
        ("0,1,2,3\n1,0,2,3\n1,-1,0,3\n1,2,3,0", "line 3, column 2: a delay cannot be negative"),
        (
            "0,1,2,3\n1,0,2,3\n1,2,0\n1,2,3,0",
            "line 3, column 4: this row has 3 delays and the table has 4 rows",
        ),
        ("0,5,6,7\n5,0,2,3\n6,2,0,3", "line 1, column 4: this row has 4 delays and the table has 3 rows"),
        ("0,1.5,2\n1.5,0,2\n1,2,0\n1,2,3", "must be square"),
        (",a,b,c\nx,0,1,2\nd,1,0,2\nc,1,2,0", "line 2, column 1: \"x\" is on one side only"),
        (",a,b,c\na,0,1,2\nb,1,0,2\nc,1,2,0\nTotal,2,3,4", "line 5, column 1: \"Total\" is on one side only"),
        ("from;to;rtt\na;b;31,4\nb;a;32,4\na;c;1.204,5", "line 4, column 3: \"1.204,5\" is not a number"),
        ("from,to,low,high\na,b,5,6", "network.latency_matrix.column"),
        ("from,to,value\na,b,5\na,c,fast", "line 3, column 3: \"fast\" is not a number"),
        ("0,0\n0,0", "no delay between two different sites"),
        (&"1,".repeat(MAX_SITES + 3), "more sites than the limit"),
    ] {
        assert_refused(text, "", wanted);
    }
}

#[test]
fn a_log_of_pings_gives_each_pairs_median_in_the_chosen_column() {
    let log =
        "when,from,to,latency,worst\n1,a,b,10,1\n2,a,b,900,1\n3,a,b,12,1\n4,a,b,,1\n1,b,a,20,2\n2,b,a,21,2";
    let (rows, facts) = delays(log);
    assert_eq!(rows, [[12.0; 2], [20.5; 2]]);
    assert!(facts.contains("2 pairs have several delays"), "{facts}");
    assert_eq!(read(log, "column = 'Worst'\nunit = 'ms'").delay(1, 0), Span::from_millis(1));
    assert!(try_read(log, "column = 'best'").is_err() && try_read("0,5\n5,0", "column = 'avg'").is_err());
}

#[test]
fn a_site_with_only_a_row_or_only_a_column_is_filled_from_the_other_direction() {
    let text = ",a,b,c,west\na,,10,20,30\nb,11,,21,31\nc,12,22,,32\nisle,40,41,42,";
    let (rows, _) = delays_with(text, "fill = 'median'");
    assert_eq!((rows.len(), rows[0][3], rows[4][0]), (5, 40.0, 30.0));
    assert_refused(text, "", "\"isle\" and \"west\"");
    assert_eq!(delays(",a,b,c,west\na,,10,20,30\nb,11,,21,31\nc,12,22,,32").0[3][1], 31.0);
    assert_eq!(delays(",a,b,c\na,,10,20\nb,11,,21\nc,12,22,\nisle,40,41,42").0[1][3], 41.0);
}

#[test]
fn json_and_packed_files_are_read_and_any_other_form_is_refused_by_its_name() {
    let map = r#"{"a": {"c": 40, "b": 20, "a": 2}, "b": {"a": 22, "c": null}, "c": {"a": 42, "b": 60}}"#;
    let wanted = read(",a,b,c\na,2,20,40\nb,22,,\nc,42,60,", "");
    let wrapped = format!(r#"{{"meta": {{"unit": "ms"}}, "taken": 2025, "data": {map}}}"#);
    let twice = format!(r#"{{"p99": {{"a": {{"b": 900}}, "b": {{}}}}, "p50": {map}}}"#);
    let files = [
        (".json", map.into(), ""),
        (".JSON.gz", gzip(&wrapped), ""),
        (".json", twice.clone().into(), "column = 'p50'"),
    ];
    for (ending, bytes, keys) in files {
        let found = read_as(ending, bytes, keys).unwrap();
        assert_eq!((&found.table, &found.diagonal), (&wanted.table, &wanted.diagonal));
    }
    for (ending, text, wanted) in [
        (".json", &*twice, "the maps \"p99\", \"p50\""),
        (".json", "[[0, 1], [1, 0]]", "but not like"),
        (".json", r#"{"a": {"b": "slow"}, "b": {}}"#, "from \"a\" to \"b\", \"slow\" is not a number"),
        (".json", r#"{"a": {"b": {"avg": 3}}, "b": {"a": {"avg": 3}}}"#, "but not like"),
        (".json", r#"{"sites": {"a": {"lat": 5, "lon": 7}}, "rtt": [[0]]}"#, "but not like"),
        (".txt", map, "end its name in .json"),
        (
            ".gml",
            "graph [\n  node [\n    id 0\n  ]\n]",
            "it is GML, which is not read here; give a square table",
        ),
        (".xlsx", "PK\u{3}\u{4}", "it is a spreadsheet"),
    ] {
        let error = read_as(ending, text.into(), "").err().unwrap();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn a_pivot_tables_totals_are_no_site() {
    for total in ["Grand Total", "All"] {
        let text = format!("src,a,b,c,{total}\na,,4,8,12\nb,4,,6,10\nc,8,6,,14\n{total},12,10,14,36");
        assert_refused(&text, "", &format!("{total:?} is no site; save the table without its totals"));
    }
}
