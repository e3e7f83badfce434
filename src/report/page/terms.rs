//! The field's words, explained under each section that uses them.

pub(super) struct Term {
    pub name: &'static str,
    /// Beginnings of words that are uses of it, in small letters.
    stems: &'static [&'static str],
    pub meaning: &'static str,
}

const fn term(name: &'static str, stems: &'static [&'static str], meaning: &'static str) -> Term {
    Term { name, stems, meaning }
}

#[rustfmt::skip]
const TERMS: &[Term] = &[
    term("peer", &["peer"], "one player's machine"),
    term("scheme", &["scheme"], "a design for spreading updates"),
    term("delay", &["delay"], "the time from a player's action until the news of it reaches a player who should see it"),
    term("saturated", &["saturat", "keeps up", "keep up", "kept up"], "a link or a processor is given more than it can carry, so its queue, and the delay, grow for as long as that lasts. A real server may drop updates or players instead, and its delay may then even fall. A design that is not saturated keeps up"),
    term("lossy", &["lossy"], "nothing is overloaded, and yet updates or players go missing that the network does not explain"),
    term("point", &["point"], "one combination of the settings that were varied"),
    term("sweep", &["sweep", "swept"], "all the points that an experiment asks for"),
    term("run", &["run"], "one point, tried once. Each repeat draws a new world"),
    term("event", &["event"], "something that a player does at a place"),
    term("delivery", &["deliver"], "the news of an event reaching one player. It is expected for each player near enough to see it"),
    term("missed", &["miss"], "expected, and never delivered. It counts in no delay"),
    term("duplicate", &["duplicate", "unneeded"], "a second copy. An unneeded copy went to a player too far away to see it"),
    term("measuring node", &["measuring node"], "one ordinary peer, whose own deliveries are also counted apart"),
    term("class", &["class"], "peers that have the same kind of connection"),
    term("site", &["site"], "a place in the real network, such as a region"),
    term("AoI", &["aoi"], "area of interest: the disc around a player, or the cone ahead of it, in which it sees what happens"),
    term("AoE", &["aoe", "area of effect"], "area of effect: the disc in which an event can be seen"),
    term("AoP", &["the aop", "'s aop", "aop size"], "area of propagation: the disc in which a peer of the scheme aop delivers its news itself, without the server"),
    term("Voronoi cell", &["voronoi cell"], "the part of the world that is nearer to one peer than to any other, and that this peer serves"),
    term("aggregator", &["aggregat"], "a strong peer, or the server, that serves a crowded part of the world for the peers in it"),
    term("uplink", &["uplink"], "the rate at which a machine can send"),
    term("downlink", &["downlink"], "the rate at which a peer can receive"),
    term("egress", &["egress"], "what the server sends"),
    term("datagram", &["datagram"], "one packet on the network"),
    term("hop", &["hop"], "one trip between two machines"),
    term("percentile", &["percentile"], "the 99th is the value that 99 in 100 stay within"),
    term("p99", &["p99", "p50"], "the delay that 99 in 100 deliveries stay within. Half stay within p50"),
    term("stage", &["stage"], "a part of a run in which the number of players online rises, holds or falls as planned"),
    term("fault", &["fault"], "something that is planned to go wrong, such as a restart of the server or a cut that leaves some players on their own"),
    term("phase", &["phase"], "a stage or a fault. It is judged on its own, by the events that were due in it"),
    term("back to normal", &["back to normal", "saw the world again", "recovers", "recover "], "misses, unseen players and delay are as before a fault, and stay so. The time counts from the fault's end"),
    term("confidence interval", &["confidence interval", "95% interval"], "the range in which the mean of very many runs is likely to lie"),
    term("age", &["age ", "ages ", "freshest"], "how old the position is that one player's screen shows of another"),
    term("unseen", &["unseen", "not shown"], "near enough to be seen, and not on the screen"),
    term("ghost", &["ghost"], "a player who is on the screen, and not there"),
    term("warm-up", &["warm-up"], "the time at the start of a run in which nothing is counted"),
    term("burst allowance", &["burst allowance"], "the bytes that a link can send at once after a rest"),
    term("keep-alive", &["keep-alive"], "a small packet that holds the path between two peers open"),
    term("NAT", &["nat ", "nat,", "nat."], "a home router's translation of addresses, which can keep two peers from reaching each other"),
    term("hotspot", &["hotspot"], "a place where players crowd"),
    term("session", &["session", "churn"], "the time for which one player stays. Their coming and going is churn"),
    term("object", &["object"], "a thing in the world that players share and trade, and that one machine at a time must own"),
    term("torn", &["torn"], "a trade that was carried out on one side only"),
    term("harness", &["harness"], "peerbench and the machines that ran the test. A harness-limited point measured those more than the design"),
    term("bot", &["bot ", "bots"], "a program that plays one player against a real server"),
    term("hypervisor", &["hypervisor"], "the software that shares a real machine among virtual ones"),
    term("calibrated", &["calibrat"], "fitted to a paper's result, and so no confirmation of it"),
    term("self-reported", &["self-reported"], "given by the design itself, and not checked"),
];

/// Those of one section.
#[derive(Default)]
pub(super) struct Terms {
    pub new: Vec<&'static Term>,
    /// An earlier section explains them.
    pub known: Vec<&'static Term>,
}

impl Term {
    pub fn id(&self) -> String {
        format!("term-{}", self.name.replace(' ', "-"))
    }
}

/// Remembers what the sections so far have explained.
#[derive(Default)]
pub(super) struct Glossary(Vec<&'static str>);

impl Glossary {
    pub fn terms_in(&mut self, text: &str) -> Terms {
        let text = text.to_lowercase().replace('\u{a0}', " ");
        let begins_word = |stem: &&str| {
            text.match_indices(stem)
                .any(|(start, _)| stem.starts_with('\'') || !text[..start].ends_with(char::is_alphanumeric))
        };
        let used = TERMS.iter().filter(|term| term.stems.iter().any(begins_word));
        let (known, new): (Vec<_>, Vec<_>) = used.partition(|term| self.0.contains(&term.name));
        self.0.extend(new.iter().map(|term| term.name));
        Terms { new, known }
    }
}

#[derive(Default)]
pub(super) struct SectionTerms {
    pub findings: Terms,
    pub figures: Terms,
    pub evidence: Terms,
    pub phases: Terms,
    pub detail: Terms,
    pub world: Terms,
    pub points: Terms,
    pub claims: Terms,
    pub health: Terms,
    pub method: Terms,
}
