//! A canvas as an SVG, whose text stays text. It has no ids, so that a page can hold many.

use itertools::Itertools;
use quick_xml::escape::partial_escape;

use super::canvas::{Canvas, DOTS_PER_INCH, Mark};
use super::style::{Colour, Pixel};
use super::text::{Align, Text};

/// Verdana is as wide as DejaVu Sans, and the rest are narrower, so text still fits.
const FAMILY: &str = "DejaVu Sans,Verdana,sans-serif";

impl Canvas {
    pub fn svg(&self) -> String {
        let Self { width, height, .. } = self;
        let [across, down] = [width, height].map(|dots| dots / DOTS_PER_INCH * 25.4);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{across:.2}mm\" height=\"{down:.2}mm\" \
             viewBox=\"0 0 {width:.1} {height:.1}\" font-family=\"{FAMILY}\" fill=\"none\" stroke-linejoin=\"round\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#FFFFFF\"/>\n{}</svg>\n",
            self.elements()
        )
    }

    fn elements(&self) -> String {
        let element = |mark: &Mark| match mark {
            Mark::Fill(corners, colour) => format!("<{} {}/>\n", shape(corners), paint("fill", *colour)),
            Mark::Stroke { path, colour, width, dash } => {
                let lengths = dash.0.iter().join(" ");
                let dash = (!lengths.is_empty()).then(|| format!(" stroke-dasharray=\"{lengths}\""));
                let (shape, paint) = (shape(path), paint("stroke", *colour));
                format!("<{shape} {paint} stroke-width=\"{width:.1}\"{}/>\n", dash.unwrap_or_default())
            }
            Mark::Text(text) => words(text),
            Mark::Inset((x, y), canvas) if !canvas.is_clipped => {
                format!("<g transform=\"translate({x:.1} {y:.1})\">\n{}</g>\n", canvas.elements())
            }
            Mark::Inset((x, y), canvas @ Self { width, height, .. }) => format!(
                "<svg x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\">\n{}</svg>\n",
                canvas.elements()
            ),
        };
        self.marks.iter().map(element).collect()
    }
}

fn shape(corners: &[Pixel]) -> String {
    format!("polyline points=\"{}\"", corners.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).join(" "))
}

fn paint(part: &str, Colour(red, green, blue, opacity): Colour) -> String {
    let opacity = (opacity < 1.0).then(|| format!(" {part}-opacity=\"{opacity:.2}\""));
    format!("{part}=\"#{red:02X}{green:02X}{blue:02X}\"{}", opacity.unwrap_or_default())
}

fn words(Text { words, anchor: (x, y), align, kind, is_upright }: &Text) -> String {
    let anchor = match align {
        Align::Left => "start",
        Align::Center => "middle",
        Align::Right => "end",
    };
    let weight = if kind.bold { " font-weight=\"bold\"" } else { "" };
    let turn = is_upright.then(|| format!(" transform=\"rotate(-90 {x:.1} {y:.1})\"")).unwrap_or_default();
    format!(
        "<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\" font-size=\"{}\" {}{weight}{turn}>\n{}\n</text>\n",
        kind.em,
        paint("fill", kind.colour),
        partial_escape(words)
    )
}
