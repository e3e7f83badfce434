//! A value's marker, with the sign of its flag.

use super::canvas::{circle, polygon};
use super::style::{Marker, WHITE};
use super::{Canvas, Flag, MUTED, Pixel, Style};

const RADIUS: f64 = 9.0;

fn outline(marker: Marker, radius: f64) -> Vec<Pixel> {
    let (count, turn, stretch) = match marker {
        Marker::Circle => return circle((0.0, 0.0), radius),
        Marker::Square => (4, 0.125, 1.25),
        Marker::Diamond => (4, 0.0, 1.3),
        Marker::Triangle => (3, -0.25, 1.45),
        Marker::Wedge => (3, 0.25, 1.45),
        Marker::Pentagon => (5, -0.25, 1.2),
    };
    polygon((0.0, 0.0), count, turn, |_| radius * stretch)
}

/// Around the origin.
pub(super) fn marker(Style { colour, marker, .. }: Style, flag: Flag) -> Canvas {
    let mut canvas = Canvas::new(0.0, 0.0);
    let mut hollow = outline(marker, RADIUS - 2.5);
    let mut radius = RADIUS + 1.5;
    match flag {
        Flag::Sound => (hollow, radius) = (Vec::new(), RADIUS),
        Flag::Saturated => {}
        Flag::LowerBound => {
            canvas.stroke(&[(0.0, 0.0), (0.0, -26.0)], colour, 3.0);
            canvas.fill(&[(-8.0, -24.0), (8.0, -24.0), (0.0, -38.0)], colour);
        }
        Flag::OffChart => {
            canvas.fill(&[(-12.0, 14.0), (12.0, 14.0), (0.0, -16.0)], colour);
            canvas.stroke(&[(0.0, 14.0), (0.0, 30.0)], colour, 5.0);
            return canvas;
        }
        // Larger, so that its empty half shows in print.
        Flag::Lossy => {
            hollow = outline(marker, RADIUS + 1.0).into_iter().map(|(x, y)| (x.max(0.0), y)).collect();
            radius = RADIUS + 4.5;
        }
        Flag::Crashed => {
            canvas.fill(&polygon((0.0, 0.0), 16, 0.0, |it| [21.0, 11.0][it as usize % 2]), colour)
        }
        Flag::HarnessLimited => canvas.ring((0.0, 0.0), RADIUS + 10.0, MUTED, 3.0),
        Flag::Missing | Flag::CutOff | Flag::NotRun => {
            canvas.cross((0.0, 0.0), colour);
            return canvas;
        }
    }
    canvas.fill(&outline(marker, radius), colour);
    if !hollow.is_empty() {
        canvas.fill(&hollow, WHITE);
    }
    canvas
}
