//! A whole figure: title, legend, panels and caption.

use super::axes::Axes;
use super::panel::PANEL_WIDTH;
use super::{Align, Canvas, Panel, Type, legend};

const LEAST_PANEL_WIDTH: f64 = 800.0;
const ROW_OF_THREE: f64 = 2550.0;
/// What stacked panels share between their axes, and the bounds on each one's part.
const STACK_HEIGHT: f64 = 1200.0;
const LOWEST_IN_A_STACK: f64 = 320.0;
const HIGHEST_IN_A_STACK: f64 = 560.0;

/// The title above a drawing and the caption below it. Either may be empty.
#[derive(Clone, Debug, Default)]
pub(in crate::report) struct Titles {
    pub title: String,
    pub caption: String,
}

impl Titles {
    pub const MARGIN: f64 = 20.0;

    pub fn around(&self, content: Canvas) -> Canvas {
        let width = content.width;
        let block = |text: &str, kind: Type| {
            let lines = kind.wrap(text, width - 2.0 * Self::MARGIN);
            let margins = if lines.is_empty() { 4.0 } else { 2.0 * Self::MARGIN - 6.0 };
            let mut block = Canvas::new(width, kind.height(&lines) + margins);
            block.paragraph(&lines, (Self::MARGIN, Self::MARGIN - 4.0), Align::Left, kind);
            block
        };
        let mut sheet = block(&self.title, Type::TITLE);
        sheet.append(content);
        sheet.append(block(&self.caption, Type::NOTE));
        sheet
    }
}

#[derive(Clone, Debug)]
pub(in crate::report) struct Figure {
    pub titles: Titles,
    pub panels: Vec<Panel>,
}

impl Figure {
    /// Two panels to a row, each a column wide. Three share one row, and leave no hole.
    pub fn draw(&self) -> Canvas {
        self.draw_at(match self.panels.len() {
            3 => ROW_OF_THREE,
            count => count.clamp(1, 2) as f64 * PANEL_WIDTH,
        })
    }

    /// The type keeps its size at any width, and the panels share what there is.
    pub fn draw_at(&self, width: f64) -> Canvas {
        let most_columns = ((width / LEAST_PANEL_WIDTH) as usize).max(1);
        let columns = self.panels.len().div_ceil(self.panels.len().div_ceil(most_columns).max(1)).max(1);
        let (mut content, panel_width) =
            (legend::draw(&self.panels, width, Titles::MARGIN), width / columns as f64);
        for row in self.panels.chunks(columns) {
            // Three in one column must still fit a page.
            let aspect = if columns == 1 && self.panels.len() > 2 { 0.44 } else { 0.58 };
            let height = (panel_width * aspect).clamp(440.0, 900.0);
            let parts: Vec<[Canvas; 2]> = row.iter().map(|panel| panel.draw(panel_width, height)).collect();
            let [above, below] =
                [0, 1].map(|part| parts.iter().map(|it| it[part].height).fold(0.0, f64::max));
            for (column, [head, body]) in parts.into_iter().enumerate() {
                let (left, top) = (column as f64 * panel_width, content.height + above);
                content.inset((left, top - head.height), head);
                content.inset((left, top), body);
            }
            content.height += above + below;
        }
        self.titles.around(content)
    }

    /// For panels with one horizontal axis: each beneath the other, so that the same value is at the same place in
    /// all. The first names the periods, and the last the axis.
    pub fn draw_stacked(mut self, width: Option<f64>) -> Canvas {
        let width = width.unwrap_or(2.0 * PANEL_WIDTH);
        let height = (STACK_HEIGHT / self.panels.len() as f64).clamp(LOWEST_IN_A_STACK, HIGHEST_IN_A_STACK);
        self.panels.iter_mut().skip(1).flat_map(|it| &mut it.periods).for_each(|it| it.label.clear());
        self.panels.iter_mut().rev().skip(1).for_each(|panel| panel.x.title.clear());
        let left = |panel: &Panel| Axes::new(&panel.x, &panel.y, width, height).left;
        let widest = self.panels.iter().map(left).fold(0.0, f64::max);
        let mut content = legend::draw(&self.panels, width, Titles::MARGIN);
        for panel in &self.panels {
            let indent = widest - left(panel);
            for part in panel.draw(width - indent, height) {
                let top = content.height;
                content.height += part.height;
                content.inset((indent, top), part);
            }
        }
        self.titles.around(content)
    }
}
