//! What the text of the AoP paper says about its Figures 4 and 5.

use super::{Basis, Claim, Finding, Gap, claim, delay_of, every, measured, of_scheme, only, point_at};
use crate::measure::Status;
use crate::report::plot::rounded;
use crate::report::results::{Results, Summary};
use crate::report::words::listed;

/// The paper draws these solid, dashed and dotted.
pub(in crate::report) const SCHEMES: [&str; 3] = ["aop", "server", "p2p"];

const KEEPALIVE: &str = "network.keepalive";
const SERVER_COST: &str = "server.cost_per_datagram";

const FITTED: [(&str, &str); 2] = [(KEEPALIVE, "1s"), (SERVER_COST, "190us")];

/// Whether this value was fitted to the paper, and is no coincidence: the experiment judges the paper, or has
/// the fitted server.
pub(in crate::report) fn is_calibrated(results: &Results, key: &str, value: &str) -> bool {
    let has_fitted_server = |point: &Summary| point.cell(SERVER_COST).to_string() == FITTED[1].1;
    FITTED.contains(&(key, value))
        && (results.summaries.iter().any(has_fitted_server)
            || CLAIMS.iter().any(|claim| results.manifest.claims.iter().any(|name| name == claim.name)))
}

/// What to add to a verdict's evidence where the world is not of the paper's kind.
pub(super) fn departures(results: &Results) -> Option<String> {
    let as_in_the_paper = [
        ("movement.model", "static", "movement"),
        ("churn.mean_session", "off", "churn"),
        ("network.loss_pct", "0", "loss"),
        ("network.latency_matrix.file", "", "a latency matrix"),
    ];
    let departs =
        |key, value: &str| results.summaries.iter().any(|point| point.cell(key).to_string() != value);
    let found: Vec<_> = as_in_the_paper.iter().filter(|it| departs(it.0, it.1)).map(|it| it.2).collect();
    (!found.is_empty()).then(|| format!(". Unlike the paper's, this world has {}", listed(found)))
}

#[rustfmt::skip]
pub(super) const CLAIMS: &[Claim] = &[
    claim("4a", "Below 50 peers P2P is slightly faster than AoP", Basis::Predicted, p2p_leads_when_small),
    claim("4b", "P2P is above 300 ms at 120 peers, and at seconds beyond", Basis::Calibrated(KEEPALIVE), p2p_collapses),
    claim("4c", "AoP is well below the server at every size", Basis::Predicted, aop_beats_the_server),
    claim("4d", "The server holds 250 peers and no more", Basis::Calibrated(SERVER_COST), server_holds_250),
    claim("4e", "AoP holds 400 peers", Basis::Calibrated(SERVER_COST), aop_holds_400),
    claim("4f", "Delay grows with the number of peers for all three schemes", Basis::Predicted, delay_grows),
    claim("5a", "With no events inside the AoP, AoP equals the server", Basis::Predicted, aop_falls_back),
    claim("5b", "Delay falls steadily up to 100% inside", Basis::ByConstruction, delay_falls),
    claim("5c", "Computing AoPs adds about 5% server CPU", Basis::Predicted, aops_cost_little),
];

/// The distinct values of a column, in rising order.
fn values<'r>(points: impl IntoIterator<Item = &'r Summary>, column: &str) -> Vec<f64> {
    let mut values: Vec<f64> = points.into_iter().filter_map(|point| point.number(column)).collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

/// Every size of the sweep, whichever scheme got to it.
fn sizes(results: &Results) -> Vec<f64> {
    values(results.summaries.iter().filter(|point| !point.point.extra), "peers")
}

/// The saturated point at which `stop_after_saturated` ended the series, if that kept it from this size.
fn cut_before<'r>(results: &'r Results, scheme: &str, peers: f64) -> Option<&'r Summary> {
    let saturated: Vec<_> = of_scheme(results, scheme).filter(|point| point.status.is_saturated()).collect();
    let is_cut = saturated.len() >= results.manifest.stop_after_saturated? as usize
        && of_scheme(results, scheme).all(|point| point.number("peers") < Some(peers));
    saturated.last().copied().filter(|_| is_cut)
}

/// A scheme that saturated with fewer peers does not hold more, so that point stands in for one that was cut.
fn at_or_cut<'r>(results: &'r Results, scheme: &str, peers: f64) -> Result<&'r Summary, Gap> {
    cut_before(results, scheme, peers).map_or_else(|| point_at(results, scheme, "peers", peers), Ok)
}

/// The mean delay of a point that has one.
fn steady_mean(point: &Summary) -> Result<f64, Gap> {
    if point.status.is_saturated() {
        return Err(Gap(format!("{} is {}, so it has no mean", point.title(), point.status)));
    }
    measured(point, "mean_ms")
}

fn status_of(point: &Summary) -> String {
    format!("{} at {} peers ({})", point.status, point.cell("peers"), delay_of(point))
}

fn p2p_leads_when_small(results: &Results) -> Result<Finding, Gap> {
    let compare = |peers: f64| {
        let (p2p, aop) =
            (point_at(results, "p2p", "peers", peers)?, point_at(results, "aop", "peers", peers)?);
        // So few peers give few samples, and the reader should see how few.
        let doubt = aop.number("mean_ci95_ms").map_or(String::new(), |half| format!(" (± {half:.1})"));
        let evidence =
            format!("at {peers} peers P2P takes {} and AoP {}{doubt}", delay_of(p2p), delay_of(aop));
        let (p2p, aop) = (steady_mean(p2p)?, steady_mean(aop)?);
        Ok(Finding { holds: (0.75 * aop..=aop).contains(&p2p), evidence })
    };
    let small = sizes(results).into_iter().filter(|peers| *peers < 50.0);
    match small.map(compare).collect::<Result<Vec<_>, Gap>>()? {
        parts if parts.is_empty() => Err(Gap("there is no run with fewer than 50 peers".into())),
        parts => Ok(every(parts, "the rule is 0.75 to 1 times AoP")),
    }
}

fn p2p_collapses(results: &Results) -> Result<Finding, Gap> {
    let above = |peers: f64, least_ms: f64| {
        if let Some(last) = cut_before(results, "p2p", peers) {
            return Err(Gap(format!(
                "stop_after_saturated ended P2P before {peers} peers: it is {}",
                status_of(last)
            )));
        }
        let point = point_at(results, "p2p", "peers", peers)?;
        let evidence = format!("{} at {peers} peers", delay_of(point));
        Ok(Finding { holds: measured(point, "mean_ms")? > least_ms, evidence })
    };
    let first = above(120.0, 300.0)?;
    let next = sizes(results).into_iter().find(|peers| *peers > 120.0);
    let next = next.ok_or(Gap("there is no run with more than 120 peers".into()))?;
    Ok(every(vec![first, above(next, 1000.0)?], "the rule is over 300 ms, then over 1,000 ms"))
}

fn aop_beats_the_server(results: &Results) -> Result<Finding, Gap> {
    let is_cut =
        |peers: f64| ["aop", "server"].iter().any(|scheme| cut_before(results, scheme, peers).is_some());
    let mut ratios = Vec::new();
    for peers in sizes(results).into_iter().filter(|peers| !is_cut(*peers)) {
        let (aop, server) =
            (point_at(results, "aop", "peers", peers)?, point_at(results, "server", "peers", peers)?);
        let ratio = measured(aop, "mean_ms")? / measured(server, "mean_ms")?;
        // A lower bound can show that its own side is the slower one, and never the opposite.
        steady_mean(if ratio <= 0.8 { aop } else { server })?;
        ratios.push((ratio, peers, aop, server));
    }
    let worst = ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0));
    let (ratio, peers, aop, server) = worst.ok_or(Gap("there is no size at which both ran".into()))?;
    let evidence = format!(
        "over {} sizes AoP takes at most {ratio:.2} times the server's delay ({} against {} at {peers} peers); the rule is 0.8",
        ratios.len(),
        delay_of(aop),
        delay_of(server)
    );
    Ok(Finding { holds: *ratio <= 0.8, evidence })
}

fn server_holds_250(results: &Results) -> Result<Finding, Gap> {
    let held = at_or_cut(results, "server", 250.0)?;
    if held.status != Status::Ok {
        return Ok(Finding { holds: false, evidence: format!("the server is {}", status_of(held)) });
    }
    let beyond = point_at(results, "server", "peers", 300.0)?;
    let evidence = format!("the server is {} and {}", status_of(held), status_of(beyond));
    Ok(Finding { holds: beyond.status.is_saturated(), evidence })
}

fn aop_holds_400(results: &Results) -> Result<Finding, Gap> {
    let point = at_or_cut(results, "aop", 400.0)?;
    let (missed, expected) = (measured(point, "missed")?, measured(point, "expected")?);
    let evidence = format!(
        "AoP is {} and misses {} of {} deliveries",
        status_of(point),
        rounded(missed),
        rounded(expected)
    );
    Ok(Finding { holds: point.status == Status::Ok && missed == 0.0, evidence })
}

fn delay_grows(results: &Results) -> Result<Finding, Gap> {
    let growth = |scheme: &str| {
        let small = steady_mean(point_at(results, scheme, "peers", 25.0)?)?;
        // From the top down, since a point that is missing or in doubt might have been the largest `ok` one.
        for peers in sizes(results).into_iter().rev().filter(|peers| *peers > 25.0) {
            let point = at_or_cut(results, scheme, peers)?;
            if point.status == Status::Ok {
                let large = measured(point, "mean_ms")?;
                let evidence =
                    format!("{scheme} {:+.1}% from 25 to {peers} peers", (large / small - 1.0) * 100.0);
                return Ok(Finding { holds: large >= 1.2 * small, evidence });
            }
        }
        Err(Gap(format!("{scheme} has no ok point with more than 25 peers")))
    };
    Ok(every(SCHEMES.into_iter().map(growth).collect::<Result<_, Gap>>()?, "the rule is +20% for each"))
}

/// AoP with no events inside, and the server on the same events where it ran on several.
fn with_none_inside(results: &Results) -> Result<(&Summary, &Summary), Gap> {
    let aop = point_at(results, "aop", "in_aop_pct", 0.0)?;
    let servers = || of_scheme(results, "server").filter(|point| point.cell("peers") == aop.cell("peers"));
    let same_events = |point: &&Summary| servers().count() == 1 || point.number("in_aop_pct") == Some(0.0);
    Ok((aop, only(servers().filter(same_events), &format!("server with peers {}", aop.cell("peers")))?))
}

fn aop_falls_back(results: &Results) -> Result<Finding, Gap> {
    let (aop, server) = with_none_inside(results)?;
    let apart_pct = (steady_mean(aop)? / steady_mean(server)? - 1.0).abs() * 100.0;
    let evidence = format!(
        "AoP takes {} and the server {}, {apart_pct:.1}% apart; the rule is 5%",
        delay_of(aop),
        delay_of(server)
    );
    Ok(Finding { holds: apart_pct <= 5.0, evidence })
}

fn delay_falls(results: &Results) -> Result<Finding, Gap> {
    let at = |share: f64| point_at(results, "aop", "in_aop_pct", share);
    at(0.0).and(at(100.0))?;
    let shares = values(of_scheme(results, "aop"), "in_aop_pct");
    let means = shares.iter().map(|share| steady_mean(at(*share)?)).collect::<Result<Vec<_>, Gap>>()?;
    let steps: Vec<_> =
        shares.iter().zip(&means).map(|(share, mean)| format!("{} ms at {share}%", rounded(*mean))).collect();
    Ok(Finding { holds: means.is_sorted_by(|earlier, later| later < earlier), evidence: steps.join(", ") })
}

fn aops_cost_little(results: &Results) -> Result<Finding, Gap> {
    let (aop, server) = with_none_inside(results)?;
    let cpu = |point: &Summary| {
        point
            .number("server_cpu_pct")
            .ok_or(Gap("only the live engine measures the server's CPU time".into()))
    };
    let (aop, server) = (cpu(aop)?, cpu(server)?);
    let evidence = format!(
        "the server takes {aop:.1}% of a core with AoPs and {server:.1}% without, {:+.1} points; the rule is at most +5",
        aop - server
    );
    Ok(Finding { holds: aop - server <= 5.0, evidence })
}
