//! What a table states is applied, and what it leaves open is refused with the key that settles it.

use super::*;

/// The clean trace, with its times and lengths multiplied, and a text after each row.
fn scaled([time, x, y]: [f64; 3], ending: &str) -> String {
    let rows = [(10.0, 1, -1.5, 2.0), (10.5, 2, 4.0, 3.25), (12.0, 1, 0.5, 2.0), (13.0, 2, 4.0, 6.0)];
    rows.map(|row| format!("{},{},{},{}{ending}\n", row.0 * time, row.1, row.2 * x, row.3 * y)).concat()
}

#[test]
fn the_units_that_a_table_states_are_applied() {
    let feet = 1.0 / 0.3048;
    for (header, factors, ending) in [
        ("time_ms,id,x (cm),y (cm)", [1e3, 100.0, 100.0], ""),
        ("timeMs,id,posX_mm,posY_mm", [1e3, 1e3, 1e3], ""),
        ("Time [µs],id,x/km,y/km", [1e6, 1e-3, 1e-3], ""),
        ("time in μs,id,x（ft）,y（ft）", [1e6, feet, feet], ""),
        ("t_min,id,x (cm),y", [1.0 / 60.0, 100.0, 100.0], ""),
        ("time (ms since 1970),id,\"x (east, m)\",y_cm", [1e3, 1.0, 100.0], ""),
        ("t,id,x,y\nms,,cm,mm", [1e3, 100.0, 1e3], ""),
        ("when,who,a,b\n[h],[-],[km],[km]", [1.0 / 3600.0, 1e-3, 1e-3], ""),
        ("t,id,x,y,unit", [1.0, 100.0, 100.0], ",cm"),
        ("t,id,x,y,time_unit,unit", [1e3, 1.0, 1.0], ",ms,archer"),
    ] {
        assert_clean(&format!("{header}\n{}", scaled(factors, ending)), "");
    }
    let in_cells = "t,id,x,y\n10s,1,-150cm,2 m\n10500ms,2,4m,3.25m\n12 s,1,0.5m,2m\n13s,2,0.004km,6m";
    assert_clean(in_cells, "");
}

#[test]
fn a_key_may_repeat_what_the_file_states_but_not_contradict_it() {
    let text = format!("time_ms,id,x_cm,y_cm\n{}", scaled([1e3, 100.0, 100.0], ""));
    assert_clean(&text, "seconds_per_unit = 0.001\nmetres_per_unit = 0.01");
    assert_refused(
        &text,
        "seconds_per_unit = 1",
        "in ms, and movement.trace.seconds_per_unit says otherwise",
    );
    assert_refused(&text, "metres_per_unit = 1", "in cm, and movement.trace.metres_per_unit says otherwise");
    assert_refused(&text, "coordinates = 'degrees'", "\"x_cm\" is not in degrees");
    let globe = "t,id,lon,lat\n0:00:00,a,9,47\n0:00:50,a,9.001,47\n0:00:00,b,9,47\n0:00:50,b,9,47.001";
    for key in ["seconds_per_unit = 0.04", "metres_per_unit = 100000", "coordinates = 'planar'"] {
        assert_refused(globe, key, &format!("movement.trace.{}", key.split(' ').next().unwrap()));
    }
}

#[test]
fn what_a_table_leaves_open_is_refused_until_the_named_key_settles_it() {
    let headed = |header: &str, factors| format!("{header}\n{}", scaled(factors, ""));
    let upright = "10,1,-1.5,0.1,2\n10.5,2,4,0.3,3.25\n12,1,0.5,0.1,2\n13,2,4,0.2,6";
    let thousands =
        "t\tid\tx\ty\n1,000\t1\t0\t0\n3,000\t1\t2\t0\n1,500\t2\t550e-2\t125e-2\n4,000\t2\t55e-1\t4";
    for (text, key, value) in [
        (headed("frame,id,x,y", [25.0, 1.0, 1.0]), "seconds_per_unit", "0.04"),
        (headed("tick,id,x,y", [1.0; 3]), "seconds_per_unit", "1"),
        (headed("frame_idx,id,x,y", [2.0, 1.0, 1.0]), "seconds_per_unit", "0.5"),
        (headed("time (1/2 s),id,x,y", [2.0, 1.0, 1.0]), "seconds_per_unit", "0.5"),
        (headed("time,id,x,y", [1e3, 1.0, 1.0]), "seconds_per_unit", "0.001"),
        (headed("t,id,x [px],y [px]", [1.0, 2.0, 2.0]), "metres_per_unit", "0.5"),
        (headed("t (s),id,x,y", [1.0, 1e3, 1e3]), "metres_per_unit", "0.001"),
        (headed("Positions in dm\nt,id,x,y", [1.0, 10.0, 10.0]), "metres_per_unit", "0.1"),
        (headed("# time id x y\n# s dm dm", [1.0, 10.0, 10.0]).replace(',', " "), "metres_per_unit", "0.1"),
        (format!("t,id,x,y,z\n{upright}"), "columns.y", "'z'"),
        (upright.into(), "columns.y", "5"),
        (thousands.replacen('t', "t_ms", 1), "decimal", "'.'"),
        (CLEAN.replace(',', "|"), "separator", "'|'"),
    ] {
        assert_refused(&text, "", &format!("movement.trace.{key}"));
        assert_clean(&text, &format!("{key} = {value}"));
    }
    let level = "t,id,x,y,z\n10,1,-1.5,2,0.1\n10.5,2,4,3.25,0.3\n12,1,0.5,2,0.1\n13,2,4,6,0.2";
    assert_clean(level, "");
    let grouped = "t;id;x;y\n0;a;1.000,5;0\n9;a;1 010,5;0\n0;b;999;0\n9;b;999;4";
    assert_refused(grouped, "", "movement.trace.decimal");
    assert_eq!(paths(&read(grouped, "decimal = ','"))[0].1, [(0, 150, 0), (9000, 1150, 0)]);
    assert_refused(CLEAN, "decimal = ','", "no number with the mark that movement.trace.decimal gives");
}

#[test]
fn columns_are_taken_in_order_only_where_the_data_agree() {
    let table = |row: &dyn Fn([u32; 4]) -> String| {
        let cells =
            |index: u32| [index / 3, index % 3 + 1, index / 3 + index % 3 * 40, index % 3 * 30 + index / 3];
        String::from_iter((0..60).map(|index| row(cells(index)) + "\n"))
    };
    let wanted = paths(&read(&table(&|[t, id, x, y]| format!("{t} {id} {x} {y}")), ""));
    assert_eq!((wanted.len(), wanted[0].1[19]), (3, (19_000, 1900, 1900)));
    for (text, evidence, columns) in [
        (table(&|[t, id, x, y]| format!("{id} {t} {x} {y}")), "swapped", "time = 2, id = 1"),
        (table(&|[t, id, x, y]| format!("{id} {t}.5 {x} {y}")), "fractions", "time = 2, id = 1"),
        (table(&|[t, id, x, y]| format!("{t} {x} {y} {id}")), "a single time", "id = 4"),
        (
            table(&|[t, id, x, y]| format!("{} {t} {id} {x} {y}", t * 3 + id)),
            "only number the rows",
            "time = 2, id = 3, x = 4, y = 5",
        ),
    ] {
        assert_refused(&text, "", &format!("{evidence}; set movement.trace.columns"));
        assert_eq!(paths(&read(&text, &format!("columns = {{ {columns} }}"))), wanted);
    }
    assert_refused(
        "1 0 0 0\n1 10 10 0\n1 20 20 0\n2 0 0 5\n2 10 10 5\n2 20 20 5",
        "",
        "the times count like ids",
    );
    assert_refused(&table(&|[t, id, x, y]| format!("p{id} {t} {x} {y}")), "", "set movement.trace.columns");
    assert_refused(&CLEAN.replace("x,y", "speed,heading"), "", "\"speed\" names something else");
}

#[test]
fn rows_that_may_be_of_one_peer_or_of_two_are_refused() {
    let shared = rows(20, |t| format!("{t},a,{t},0\n{t},a,{t},30\n{t},b,0,{t}\n"));
    assert_refused(&shared, "", "\"a\" is in two places at 20 of its 20 times; set movement.trace.columns");
    let zigzag = rows(20, |t| format!("{t},a,{t},{}\n{t},b,0,{t}\n", t % 2 * 30));
    let misspelt = rows(20, |t| format!("{t},{},{t},0\n{t},b,0,{t}\n", if t < 9 { "Ann" } else { "ann" }));
    for (text, tracks) in [(zigzag, 2), (misspelt, 3)] {
        assert_refused(&text, "", "movement.trace.exact_names = true");
        assert_eq!(read(&text, "exact_names = true").tracks(), tracks);
    }
    assert_eq!(read(&rows(20, |t| format!("{t},aB,{t},0\n{t},Ab,0,{t}\n")), "").tracks(), 2);
    let accents =
        rows(20, |t| format!("{t},{},{t},0\n{t},b,0,{t}\n", if t < 9 { "Zoë" } else { "Zoe\u{308}" }));
    assert_eq!(read(&accents, "").tracks(), 2);

    let text = rows(20, |t| format!("{t},a,{t},0\n{t},b,0,{t}\n"));
    let folder = [("a.csv", &*text), ("b.csv", &text)];
    assert_files_refused(&folder, "", "set movement.trace.columns.id = \"id\"");
    assert_eq!(read_files(&folder, "columns.id = 'id'").unwrap().tracks(), 4);
}

#[test]
fn a_column_of_dates_is_joined_to_the_clock_times() {
    let days = "date,t,id,x,y\n2024-05-01,9:00:00,a,0,0\n2024-05-01,9:00:02,a,2,0\n\
        2024-05-02,9:00:01,b,0,5\n2024-05-02,9:00:03,b,2,5";
    assert_eq!(paths(&read(days, ""))[1].1[0].0, 86_401_000);
    let seconds = days.replace("9:00:0", "");
    assert_refused(&seconds, "", "movement.trace.columns.date");
    assert_eq!(paths(&read(&seconds, "columns.date = 'date'"))[1].1[0].0, 86_401_000);
    assert_refused(&days.replace("2024-05-", "May "), "", "give dates like 2024-01-31");
    let shifts = "t,id,x,y\n6:00:00,a,0,0\n6:00:02,a,2,0\n21:00:00,b,0,5\n21:00:02,b,2,5";
    assert_refused(shifts, "", "of one day or of one night");
}

#[test]
fn sumos_table_has_its_pedestrians_as_its_xml_does() {
    let table = "timestep_time;vehicle_id;vehicle_x;vehicle_y;person_id;person_x;person_y\n23:59:58;;;;;;\n\
        23:59:59;1;-1.5;2;;;\n23:59:59.5;;;;1;4;3.25\n1:00:00:01;1;0.5;2;;;\n1:00:00:02;;;;1;4;6";
    assert_eq!(paths(&read(table, "")), paths(&read(FCD, "format = 'sumo-fcd'")));
}

#[test]
fn rows_without_a_fix_are_skipped_with_a_count() {
    let text = "time,vehicle_id,lat,lon\n0,a,10.0000,20.0000\n0,b,10.0010,20.0010\n0,c,,\n10,a,10.0004,20.0000\n\
        10,b,0,0\n10,c,NaN,NaN\n20,a,10.0008,20.0000\n20,b,10.0010,20.0018";
    for fact in ["2, with 5 positions", "20 s", "3 rows without a position"] {
        assert_tells(&read(text, ""), fact);
    }
    assert_tells(&read("t,id,lon,lat\n0,a,0,0\n50,a,0.001,0\n0,b,0,0\n50,b,0,0.001", ""), "with 4 positions");
}

#[test]
fn a_header_without_an_id_is_refused_with_its_cause() {
    let stats = String::from_iter((1..=21).map(|number| format!("stat{number},")));
    let row = |rest: &str| format!("{}{rest}\n", "0,".repeat(21));
    let rows = ["red,0,0,0", "blue,0,10,1", "red,20,40,20", "blue,20,50,21"].map(row).concat();
    let text = format!("{stats}callsign,time,x,y\n{rows}");
    assert_refused(&text, "", "\"stat21\", \"callsign\", \"time\", \"x\", \"y\"; set movement.trace.columns");
    assert_eq!(paths(&read(&text, "columns.id = 'callsign'"))[1].1, [(0, 1000, 100), (20_000, 5000, 2100)]);
    let wider =
        String::from_iter(text.lines().zip(["more,", "0,"]).map(|(row, it)| it.repeat(100) + row + "\n"));
    assert_refused(&wider, "", "and 25 more");
    assert_refused(
        &CLEAN.replace("time,id,x,y", "time,x,y"),
        "",
        "line 1 looks like a header of another width",
    );
    let wide = "time,red_x,red_y,blue_x,blue_y\n0,0,0,10,5\n10,20,10,30,0";
    assert_refused(
        wide,
        "",
        "a pair of columns for each player; reshape it to a row for each player and time",
    );
}

#[test]
fn clock_times_without_colons_are_refused() {
    let rows =
        [140358, 140359, 140400, 140401].map(|time| format!("{time},a,{0},0\n{time},b,{0},9\n", time % 2));
    assert_refused(&format!("time,id,x,y\n{}", rows.concat()), "", "write them with colons");
}
