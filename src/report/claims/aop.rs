//! What the text of the AoP paper says about its Figures 4 and 5.

use itertools::Itertools;

use super::claim::{Basis, Claim, Paper, Ruling, all_hold, claim, every};
use super::estimate::Estimate;
use super::selection::{Gap, Selection, measured, only};
use crate::measure::Status;
use crate::report::results::{Results, Summary};
use crate::words::{listed, rounded};

const SCHEMES: [&str; 3] = ["aop", "server", "p2p"];

const KEEPALIVE: &str = "network.keepalive";
const SERVER_COST: &str = "server.cost_per_datagram";
const FITTED: [(&str, &str); 2] = [(KEEPALIVE, "1s"), (SERVER_COST, "190us")];

/// Events that are placed by AoP's own cases take the routes that the placement chose for them.
const PLACED: Basis = Basis::ByConstruction("events.placement", "by-aop");
const NO_BLADES: Basis = Basis::Untested(
    "the paper's cause is load on the machines that its peers shared, which is not modelled",
    None,
);
const NO_SORT: Basis = Basis::Untested(
    "the paper's cause is a sort of all peers for each peer, which needs schemes.aop.search = \"sort\"",
    Some(("schemes.aop.search", "sort")),
);
const FIGURE_4: &[&str] = &["scheme", "peers"];
const FIGURE_5: &[&str] = &["scheme", "in_aop_pct"];

pub(super) const PAPER: Paper = Paper { claims: CLAIMS, aside, calibration };

#[rustfmt::skip]
const CLAIMS: &[Claim] = &[
    claim("4a", "Below 50 peers P2P is slightly faster than AoP", PLACED, FIGURE_4, p2p_leads_when_small),
    claim("4b", "P2P is above 300 ms at 120 peers, and at seconds beyond", Basis::Calibrated(KEEPALIVE), FIGURE_4, p2p_collapses),
    claim("4c", "AoP is well below the server at every size", PLACED, FIGURE_4, aop_beats_the_server),
    claim("4d", "The server holds 250 peers and no more", Basis::Calibrated(SERVER_COST), FIGURE_4, server_holds_250),
    claim("4e", "AoP holds 400 peers", Basis::Calibrated(SERVER_COST), FIGURE_4, aop_holds_400),
    claim("4f", "Delay grows with the number of peers for all three schemes", NO_BLADES, FIGURE_4, delay_grows),
    claim("5a", "With no events inside the AoP, AoP equals the server", PLACED, FIGURE_5, aop_falls_back),
    claim("5b", "Delay falls steadily up to 100% inside", PLACED, FIGURE_5, delay_falls),
    claim("5c", "Computing AoPs adds about 5% server CPU", NO_SORT, FIGURE_5, aops_cost_five_points),
];

/// A fitted value is no coincidence where the experiment judges the paper, or has
/// the fitted server.
fn calibration(results: &Results, key: &str, value: &str) -> Option<&'static str> {
    let has_fitted_server = |point: &Summary| point.field(SERVER_COST).to_string() == FITTED[1].1;
    // An overloaded queue keeps growing, so P2P's 300 ms need runs of about this length.
    let is_fitted_duration = (key, value) == ("duration", "10s")
        && results.manifest.claims.iter().any(|name| name == "4b")
        && results.summaries.iter().any(|point| point.field(KEEPALIVE).to_string() == FITTED[0].1);
    let is_fitted = (FITTED.contains(&(key, value)) || is_fitted_duration)
        && (results.summaries.iter().any(has_fitted_server)
            || CLAIMS.iter().any(|claim| results.manifest.claims.iter().any(|name| name == claim.name)));
    is_fitted.then_some(
        "Calibrated values are not in the AoP paper: they were fitted to the overloads that it reports, and apply to all schemes alike. The burst allowance is assumed: without it, each direct copy waits its turn on the uplink, so AoP's lead shrinks as an update needs more copies.",
    )
}

fn aside(points: &Selection<'_>) -> Option<String> {
    let place =
        points.is_at_measuring_node().then_some(". Delays are those at the measuring node, as in the paper");
    Some(format!("{}{}", place.unwrap_or_default(), departures(points).unwrap_or_default()))
}

/// What to add to a verdict's evidence where the world is not of the paper's kind.
fn departures(points: &Selection<'_>) -> Option<String> {
    let as_in_the_paper = [
        ("movement.model", "static", "movement"),
        ("churn.mean_session", "off", "churn"),
        ("network.loss_pct", "0", "loss"),
        ("network.latency_matrix.file", "", "a latency matrix"),
    ];
    let departs = |key, value: &str| points.all().any(|point| point.field(key).to_string() != value);
    let found: Vec<_> = as_in_the_paper.iter().filter(|it| departs(it.0, it.1)).map(|it| it.2).collect();
    (!found.is_empty()).then(|| format!(". Unlike the paper's, this world has {}", listed(found)))
}

/// Without a burst allowance, each direct copy waits its turn on a thin uplink.
fn assumed_burst(aop: &Summary) -> String {
    match aop.field("network.uplink").to_string().as_str() {
        "unlimited" => String::new(),
        _ => {
            format!(". It rests on the assumed burst allowance of {} bytes", aop.field("network.burst_bytes"))
        }
    }
}

/// The distinct values of a column, in rising order.
fn values<'r>(points: impl IntoIterator<Item = &'r Summary>, column: &str) -> Vec<f64> {
    points.into_iter().filter_map(|point| point.number(column)).sorted_by(f64::total_cmp).dedup().collect()
}

/// Every size of the sweep, whichever scheme got to it.
fn sizes(points: &Selection<'_>) -> Vec<f64> {
    values(points.all().filter(|point| !point.point.extra), "peers")
}

/// The saturated point at which `stop_after_saturated` ended the series, if that kept it from this size.
fn cut_before<'r>(points: &Selection<'r>, scheme: &str, peers: f64) -> Option<&'r Summary> {
    let saturated: Vec<_> = points.of_scheme(scheme).filter(|point| point.status().is_saturated()).collect();
    let is_cut = saturated.len() >= points.results.manifest.stop_after_saturated? as usize
        && points.of_scheme(scheme).all(|point| point.number("peers") < Some(peers));
    saturated.last().copied().filter(|_| is_cut)
}

/// A scheme that saturated with fewer peers does not hold more, so that point stands in for one that was cut.
fn at_or_cut<'r>(points: &Selection<'r>, scheme: &str, peers: f64) -> Result<&'r Summary, Gap> {
    cut_before(points, scheme, peers).map_or_else(|| points.point_at(scheme, "peers", peers), Ok)
}

/// The point, if it has a mean delay.
fn steady(point: &Summary) -> Result<&Summary, Gap> {
    if point.status().is_saturated() {
        return Err(Gap(format!("{} is {}, so it has no mean", point.title(), point.status())));
    }
    Ok(point)
}

fn status_of(points: &Selection<'_>, point: &Summary) -> String {
    format!("{} at {} peers ({})", point.status(), point.field("peers"), points.delay(point))
}

fn p2p_leads_when_small(points: &Selection<'_>) -> Result<Ruling, Gap> {
    let compare = |peers: f64| {
        let (p2p, aop) = (points.point_at("p2p", "peers", peers)?, points.point_at("aop", "peers", peers)?);
        let ratio = Estimate::of_ratio(points, steady(aop)?, steady(p2p)?)?;
        let evidence = format!(
            "at {peers} peers P2P takes {} and AoP {}, {ratio} times that",
            points.delay(p2p),
            points.delay(aop)
        );
        Ok(Ruling { holds: ratio.is_within(1.0..=4.0 / 3.0), evidence })
    };
    let small = sizes(points).into_iter().filter(|peers| *peers < 50.0);
    match small.map(compare).collect::<Result<Vec<_>, Gap>>()? {
        parts if parts.is_empty() => Err(Gap("there is no run with fewer than 50 peers".into())),
        parts => Ok(every(parts, "the rule is 1 to 1.33 times")),
    }
}

fn p2p_collapses(points: &Selection<'_>) -> Result<Ruling, Gap> {
    let above = |peers: f64, least_ms: f64| {
        if let Some(last) = cut_before(points, "p2p", peers) {
            return Err(Gap(format!(
                "stop_after_saturated ended P2P before {peers} peers: it is {}",
                status_of(points, last)
            )));
        }
        let point = points.point_at("p2p", "peers", peers)?;
        let mean = Estimate::of_mean(points, point)?;
        let bound = if point.status().is_saturated() { "at least " } else { "" };
        let evidence = format!("at {peers} peers it takes {bound}{mean} ms{}", point.misses());
        let holds = mean.is_at_least(least_ms);
        // A lower bound refutes nothing.
        let is_short = point.status().is_saturated() && holds == Some(false);
        Ok((Ruling { holds: holds.filter(|_| !is_short), evidence }, is_short))
    };
    let (first, is_first_short) = above(120.0, 300.0)?;
    let next = sizes(points).into_iter().find(|peers| *peers > 120.0);
    let next = next.ok_or(Gap("there is no run with more than 120 peers".into()))?;
    let (second, is_second_short) = above(next, 1000.0)?;
    let mut ruling = every(vec![first, second], "the rule is over 300 ms, then over 1,000 ms");
    if ruling.holds.is_none() && (is_first_short || is_second_short) {
        return Err(Gap(format!("a lower bound refutes nothing, so raise duration: {}", ruling.evidence)));
    }
    if let Some(saturated) = points.of_scheme("p2p").find(|point| point.status().is_saturated()) {
        let duration = saturated.field("duration");
        ruling.evidence += &format!(". A saturated delay grows with the duration, which is {duration}");
    }
    Ok(ruling)
}

fn aop_beats_the_server(points: &Selection<'_>) -> Result<Ruling, Gap> {
    const MOST: f64 = 0.8;
    let is_cut =
        |peers: f64| ["aop", "server"].iter().any(|scheme| cut_before(points, scheme, peers).is_some());
    let mut ratios = Vec::new();
    for peers in sizes(points).into_iter().filter(|peers| !is_cut(*peers)) {
        let (aop, server) =
            (points.point_at("aop", "peers", peers)?, points.point_at("server", "peers", peers)?);
        let ratio = Estimate::of_ratio(points, aop, server)?;
        // A lower bound can show that its own side is the slower one, and never the opposite.
        steady(if ratio.value <= MOST { aop } else { server })?;
        ratios.push((ratio, aop, server));
    }
    let holds = all_hold(ratios.iter().map(|(ratio, ..)| ratio.is_at_most(MOST)));
    let deciding = ratios.iter().filter(|(ratio, ..)| ratio.is_at_most(MOST) == holds);
    let worst = deciding.max_by(|a, b| a.0.value.total_cmp(&b.0.value));
    let (ratio, aop, server) = worst.ok_or(Gap("there is no size at which both ran".into()))?;
    let evidence = format!(
        "it holds at {} of {} sizes; at the worst, {} peers, AoP takes {} and the server {}, a ratio of {ratio}; the rule is at most {MOST}{}",
        ratios.iter().filter(|(ratio, ..)| ratio.is_at_most(MOST) == Some(true)).count(),
        ratios.len(),
        aop.field("peers"),
        points.delay(aop),
        points.delay(server),
        assumed_burst(aop)
    );
    Ok(Ruling { holds, evidence })
}

fn server_holds_250(points: &Selection<'_>) -> Result<Ruling, Gap> {
    let held = at_or_cut(points, "server", 250.0)?;
    if held.status() != Status::Ok {
        return Ok(Ruling {
            holds: Some(false),
            evidence: format!("the server is {}", status_of(points, held)),
        });
    }
    let beyond = points.point_at("server", "peers", 300.0)?;
    let evidence = format!("the server is {} and {}", status_of(points, held), status_of(points, beyond));
    Ok(Ruling { holds: Some(beyond.status().is_saturated()), evidence })
}

fn aop_holds_400(points: &Selection<'_>) -> Result<Ruling, Gap> {
    let point = at_or_cut(points, "aop", 400.0)?;
    let (missed, expected) = (measured(point, "missed")?, measured(point, "expected")?);
    let evidence = format!(
        "AoP is {} and misses {} of {} deliveries",
        status_of(points, point),
        rounded(missed),
        rounded(expected)
    );
    Ok(Ruling { holds: Some(point.status() == Status::Ok && missed == 0.0), evidence })
}

fn delay_grows(points: &Selection<'_>) -> Result<Ruling, Gap> {
    let growth = |scheme: &str| {
        let small = steady(points.point_at(scheme, "peers", 25.0)?)?;
        // From the top down, since a point that is missing or in doubt might have been the largest `ok` one.
        for peers in sizes(points).into_iter().rev().filter(|peers| *peers > 25.0) {
            let large = at_or_cut(points, scheme, peers)?;
            if large.status() == Status::Ok {
                let ratio = Estimate::of_ratio(points, large, small)?;
                let evidence = format!(
                    "from 25 to {peers} peers, {scheme} takes {ratio} times as long{}",
                    large.misses()
                );
                return Ok(Ruling { holds: ratio.is_at_least(1.2), evidence });
            }
        }
        Err(Gap(format!("{scheme} has no ok point with more than 25 peers")))
    };
    Ok(every(SCHEMES.into_iter().map(growth).try_collect()?, "the rule is at least 1.2 for each"))
}

/// AoP with no events inside, and the server on the same events where it ran on several.
fn with_none_inside<'r>(points: &Selection<'r>) -> Result<(&'r Summary, &'r Summary), Gap> {
    let aop = points.point_at("aop", "in_aop_pct", 0.0)?;
    let servers = || points.of_scheme("server").filter(|point| point.field("peers") == aop.field("peers"));
    let same_events = |point: &&Summary| servers().count() == 1 || point.number("in_aop_pct") == Some(0.0);
    Ok((aop, only(servers().filter(same_events), &format!("server with peers {}", aop.field("peers")))?))
}

fn aop_falls_back(points: &Selection<'_>) -> Result<Ruling, Gap> {
    let (aop, server) = with_none_inside(points)?;
    let ratio = Estimate::of_ratio(points, steady(aop)?, steady(server)?)?;
    let evidence = format!(
        "AoP takes {} and the server {}, a ratio of {ratio}; the rule is within 5%{}",
        points.delay(aop),
        points.delay(server),
        assumed_burst(aop)
    );
    Ok(Ruling { holds: ratio.is_within(0.95..=1.05), evidence })
}

fn delay_falls(points: &Selection<'_>) -> Result<Ruling, Gap> {
    let at = |share: f64| steady(points.point_at("aop", "in_aop_pct", share)?);
    at(0.0).and(at(100.0))?;
    let series: Vec<_> = values(points.of_scheme("aop"), "in_aop_pct").into_iter().map(at).try_collect()?;
    let falls =
        |step: &[&Summary]| Ok(Estimate::of_ratio(points, step[1], step[0])?.is_at_most(1f64.next_down()));
    let holds = all_hold(series.windows(2).map(falls).collect::<Result<Vec<_>, Gap>>()?);
    let mut steps =
        series.iter().map(|it| format!("{} at {}% inside", points.delay(it), it.field("in_aop_pct")));
    Ok(Ruling { holds, evidence: steps.join(", ") + &assumed_burst(series[0]) })
}

fn aops_cost_five_points(points: &Selection<'_>) -> Result<Ruling, Gap> {
    const CPU: &str = "server_cpu_pct";
    let (aop, server) = with_none_inside(points)?;
    let (with, without) = (aop.number(CPU).zip(server.number(CPU)))
        .ok_or(Gap("only the live engine measures the server's CPU time".into()))?;
    let added: Vec<f64> =
        aop.shared_runs(server).filter_map(|[a, b]| Some(a.number(CPU)? - b.number(CPU)?)).collect();
    // CPU time varies from run to run, so one run tells nothing.
    let estimate = Estimate::over_repeats(with - without, &added);
    let evidence = format!(
        "the server takes {with:.1}% of a core with AoPs and {without:.1}% without, so they add {} points; the rule is 2.5 to 7.5",
        estimate.map_or(rounded(with - without), |estimate| estimate.to_string())
    );
    Ok(Ruling { holds: estimate.and_then(|estimate| estimate.is_within(2.5..=7.5)), evidence })
}
