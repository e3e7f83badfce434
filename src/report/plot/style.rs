//! How lines are told apart: by colour, dash and marker at once, so that any one of them is enough.

use plotters::style::RGBColor;

/// A place on the sheet, from its top left corner.
pub(in crate::report) type Pixel = (f64, f64);

/// Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness. Their yellow is
/// too faint for a line.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xD5, 0x5E, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0x22, 0x22, 0x22),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x56, 0xB4, 0xE9),
];
const DASHES: [Dash; 6] = [
    Dash::SOLID,
    Dash::DASHED,
    Dash::DOTTED,
    Dash(&[22.0, 7.0, 5.0, 7.0]),
    Dash(&[36.0, 9.0]),
    Dash(&[16.0, 6.0, 4.0, 6.0, 4.0, 6.0]),
];
const MARKERS: [Marker; 6] =
    [Marker::Circle, Marker::Square, Marker::Triangle, Marker::Diamond, Marker::Wedge, Marker::Pentagon];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::report) struct Style {
    pub colour: RGBColor,
    pub dash: Dash,
    pub marker: Marker,
}

impl Style {
    /// How many styles there are before a colour comes again.
    pub const COLOURS: usize = COLOURS.len();

    /// The first three are solid, dashed and dotted. No two of the first 42 are alike.
    pub fn nth(index: usize) -> Self {
        let form = index % DASHES.len();
        Self { colour: COLOURS[index % COLOURS.len()], dash: DASHES[form], marker: MARKERS[form] }
    }

    /// The same colour with another dash and marker, and paler once those have run out. The first variants
    /// keep clear of the first three styles.
    pub fn variant(self, number: usize) -> Self {
        let steps = [0, 3, 4, 5, 1, 2][number % MARKERS.len()];
        let form = MARKERS.iter().position(|marker| *marker == self.marker).unwrap_or(0);
        let style = Self { colour: self.colour, ..Self::nth(form + steps) };
        (0..number / MARKERS.len()).fold(style, |style, _| style.paler())
    }

    /// The style so many steps on, in colour too.
    pub fn nth_after(self, steps: usize) -> Self {
        Self::nth(COLOURS.iter().position(|colour| *colour == self.colour).unwrap_or(0) + steps)
    }

    pub fn paler(self) -> Self {
        let [red, green, blue] = self.rgb().map(|level| level + (u8::MAX - level) / 3);
        Self { colour: RGBColor(red, green, blue), ..self }
    }

    pub fn rgb(self) -> [u8; 3] {
        [self.colour.0, self.colour.1, self.colour.2]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::report) enum Marker {
    Circle,
    Square,
    Triangle,
    Diamond,
    Wedge,
    Pentagon,
}

/// Lengths of ink and of gap, in turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::report) struct Dash(&'static [f64]);

impl Dash {
    pub const SOLID: Self = Self(&[f64::INFINITY]);
    pub const DASHED: Self = Self(&[18.0, 10.0]);
    pub const DOTTED: Self = Self(&[5.0, 7.0]);

    /// The inked pieces of a path.
    pub(super) fn cut(self, path: &[Pixel]) -> Vec<Vec<Pixel>> {
        let Some((&start, rest)) = path.split_first() else { return Vec::new() };
        let (mut pieces, mut from, mut left) = (vec![vec![start]], start, self.0[0]);
        for &to in rest {
            let mut length = libm::hypot(to.0 - from.0, to.1 - from.1);
            while length > left {
                from = (from.0 + (to.0 - from.0) * left / length, from.1 + (to.1 - from.1) * left / length);
                length -= left;
                left = self.0[pieces.len() % self.0.len()];
                pieces.last_mut().expect("there is one").push(from);
                pieces.push(vec![from]);
            }
            pieces.last_mut().expect("there is one").push(to);
            (from, left) = (to, left - length);
        }
        pieces.into_iter().step_by(2).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dash_goes_round_a_corner() {
        let pieces = Dash(&[4.0, 2.0]).cut(&[(0.0, 0.0), (8.0, 0.0), (8.0, 3.0)]);
        assert_eq!(pieces, [vec![(0.0, 0.0), (4.0, 0.0)], vec![(6.0, 0.0), (8.0, 0.0), (8.0, 2.0)]]);
        assert_eq!(Dash::SOLID.cut(&[(0.0, 0.0), (8.0, 0.0)]).len(), 1);
    }
}
