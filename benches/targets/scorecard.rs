//! Prints each figure beside its target, as a Markdown table.

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub struct Scorecard {
    pub missed_any: bool,
}

impl Scorecard {
    pub fn start() -> Self {
        println!("| what | measured | target |\n| --- | --- | --- |");
        Self { missed_any: false }
    }

    pub fn add(&mut self, what: &str, value: f64, unit: &str, target: Target) {
        let (wanted, met) = match target {
            Target::AtMost(limit) => (format!("at most {limit}"), value <= limit),
            Target::AtLeast(limit) => (format!("at least {limit}"), value >= limit),
            Target::None => (String::new(), true),
        };
        self.missed_any |= !met;
        let decimals = if value.fract() == 0.0 || value >= 100.0 { 0 } else { 2 };
        let measured = format!("{value:.decimals$} {unit}");
        println!("| {what} | {} | {wanted}{} |", measured.trim_end(), if met { "" } else { " **missed**" });
    }
}
