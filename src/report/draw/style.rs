//! How lines are told apart: by colour, dash and marker at once, so that any one of them is enough.

pub(in crate::report) use plotters::style::RGBAColor as Colour;

/// A place on a canvas, from its top left corner.
pub(in crate::report) type Pixel = (f64, f64);

pub(in crate::report) const INK: Colour = hex(0x1B1F24);
pub(in crate::report) const MUTED: Colour = hex(0x555D68);
pub(super) const GRID: Colour = hex(0xE3E6EA);
pub(super) const WHITE: Colour = hex(0xFFFFFF);

pub(super) const fn hex(code: u32) -> Colour {
    let [_, red, green, blue] = code.to_be_bytes();
    Colour(red, green, blue, 1.0)
}

/// So far on the way from one to the other, from 0 to 1.
pub(super) fn blend(from: Colour, to: Colour, share: f64) -> Colour {
    let level = |from: u8, to: u8| (f64::from(from) * (1.0 - share) + f64::from(to) * share).round() as u8;
    Colour(level(from.0, to.0), level(from.1, to.1), level(from.2, to.2), from.3)
}

/// Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness. Their yellow is
/// too faint for a line.
const COLOURS: [Colour; 7] =
    [hex(0x0072B2), hex(0xD55E00), hex(0x009E73), hex(0xCC79A7), hex(0x222222), hex(0xE69F00), hex(0x56B4E9)];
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
    pub colour: Colour,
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
        Self { colour: blend(self.colour, WHITE, 1.0 / 3.0), ..self }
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
pub(in crate::report) struct Dash(pub(super) &'static [f32]);

impl Dash {
    pub const SOLID: Self = Self(&[]);
    pub const DASHED: Self = Self(&[18.0, 10.0]);
    pub const DOTTED: Self = Self(&[5.0, 7.0]);

    pub(super) fn share_of_ink(self) -> f32 {
        if self == Self::SOLID {
            1.0
        } else {
            self.0.iter().step_by(2).sum::<f32>() / self.0.iter().sum::<f32>()
        }
    }
}
