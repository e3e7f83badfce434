//! A canvas as a vector PDF, with the letters that it uses embedded.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Result, anyhow};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use pdf_writer::types::{CidFontType, FontFlags, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Filter, Name, Pdf, Rect, Ref, Str};
use subsetter::GlyphRemapper;

use super::canvas::{Canvas, DOTS_PER_INCH, Mark};
use super::font;
use super::style::{Colour, Pixel};
use super::text::Text;

const POINTS_PER_DOT: f32 = 72.0 / DOTS_PER_INCH as f32;
const IDENTITY: SystemInfo<'_> =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };
/// Regular and bold.
const FONT_NAMES: [&str; 2] = ["DejaVuSans", "DejaVuSans-Bold"];

struct Page {
    content: Content,
    /// For each font. A letter's code is its place here, from 1.
    letters: [Vec<char>; 2],
    alphas: BTreeSet<u8>,
}

impl Canvas {
    pub fn pdf(&self) -> Result<Vec<u8>> {
        let [width, height] = [self.width, self.height].map(|dots| dots as f32 * POINTS_PER_DOT);
        let mut page = Page { content: Content::new(), letters: Default::default(), alphas: BTreeSet::new() };
        page.content.transform([POINTS_PER_DOT, 0.0, 0.0, -POINTS_PER_DOT, 0.0, height]);
        page.content.set_line_join(LineJoinStyle::RoundJoin);
        page.draw(self);

        let (mut pdf, mut next) = (Pdf::new(), Ref::new(1));
        // pdfTeX warns of a figure whose version is above its own.
        pdf.set_version(1, 4);
        let [catalog, tree, leaf, content] = std::array::from_fn(|_| next.bump());
        pdf.catalog(catalog).pages(tree);
        pdf.pages(tree).kids([leaf]).count(1);
        pdf.stream(content, &deflate(&page.content.finish())?).filter(Filter::FlateDecode);
        let mut fonts = Vec::new();
        for (place, letters) in page.letters.iter().enumerate().filter(|(_, letters)| !letters.is_empty()) {
            fonts
                .push((Name(FONT_NAMES[place].as_bytes()), embed(&mut pdf, &mut next, letters, place == 1)?));
        }
        let mut leaf = pdf.page(leaf);
        leaf.parent(tree).media_box(Rect::new(0.0, 0.0, width, height)).contents(content);
        let mut resources = leaf.resources();
        resources.fonts().pairs(fonts);
        let mut states = resources.ext_g_states();
        for alpha in page.alphas {
            let (name, opacity) = (format!("A{alpha}"), f32::from(alpha) / 255.0);
            states.insert(Name(name.as_bytes())).dict().pairs([b"CA", b"ca"].map(|key| (Name(key), opacity)));
        }
        drop(states);
        drop(resources);
        drop(leaf);
        Ok(pdf.finish())
    }
}

impl Page {
    fn draw(&mut self, canvas: &Canvas) {
        for mark in &canvas.marks {
            self.content.save_state();
            match mark {
                Mark::Fill(corners, colour) => _ = self.trace(corners, *colour).fill_nonzero(),
                Mark::Stroke { path, colour, width, dash } => {
                    self.content.set_line_width(*width as f32).set_dash_pattern(dash.0.iter().copied(), 0.0);
                    self.trace(path, *colour).stroke();
                }
                Mark::Text(text) => self.show(text),
                Mark::Inset(at, canvas) => {
                    self.content.transform([1.0, 0.0, 0.0, 1.0, at.0 as f32, at.1 as f32]);
                    if canvas.is_clipped {
                        self.content
                            .rect(0.0, 0.0, canvas.width as f32, canvas.height as f32)
                            .clip_nonzero()
                            .end_path();
                    }
                    self.draw(canvas);
                }
            }
            self.content.restore_state();
        }
    }

    fn set_colour(&mut self, Colour(red, green, blue, opacity): Colour) {
        let alpha = (opacity * 255.0).round() as u8;
        let [red, green, blue] = [red, green, blue].map(|level| f32::from(level) / 255.0);
        self.content.set_fill_rgb(red, green, blue).set_stroke_rgb(red, green, blue);
        if alpha < u8::MAX {
            self.alphas.insert(alpha);
            self.content.set_parameters(Name(format!("A{alpha}").as_bytes()));
        }
    }

    fn trace(&mut self, path: &[Pixel], colour: Colour) -> &mut Content {
        self.set_colour(colour);
        for (index, &(x, y)) in path.iter().enumerate() {
            let step = if index == 0 { Content::move_to } else { Content::line_to };
            step(&mut self.content, x as f32, y as f32);
        }
        &mut self.content
    }

    fn show(&mut self, text: &Text) {
        self.set_colour(text.kind.colour);
        let font = usize::from(text.kind.bold);
        let letters = &mut self.letters[font];
        let code = |letter: char| {
            let place = letters.iter().position(|it| *it == letter).unwrap_or(letters.len());
            letters.extend((place == letters.len()).then_some(letter));
            (place as u16 + 1).to_be_bytes()
        };
        let codes: Vec<u8> = text.words.chars().flat_map(code).collect();
        let (em, mut matrix) = (text.kind.em as f32, text.matrix());
        matrix[..4].iter_mut().for_each(|scale| *scale /= em);
        self.content.begin_text().set_font(Name(FONT_NAMES[font].as_bytes()), em);
        self.content.set_text_matrix(matrix).show(Str(&codes)).end_text();
    }
}

/// Writes a font of these letters, with the map that lets a reader copy and search them.
fn embed(pdf: &mut Pdf, next: &mut Ref, letters: &[char], bold: bool) -> Result<Ref> {
    let [root, glyph_set, descriptor, file, glyph_map, letter_map] = std::array::from_fn(|_| next.bump());
    let (mut kept, mut unicode) = (GlyphRemapper::new(), UnicodeCmap::new(Name(b"Custom"), IDENTITY));
    let (mut glyphs, mut widths) = (vec![0, 0], Vec::new());
    for (code, letter) in (1u16..).zip(letters) {
        let (glyph, width) = font::glyph(*letter, bold);
        glyphs.extend(kept.remap(glyph.0).to_be_bytes());
        widths.push(width * 1000.0);
        unicode.pair(code, *letter);
    }
    // A subset's name begins with six capitals, which tell it from another figure's in the same paper.
    let hash = letters
        .iter()
        .fold(0u64, |hash, letter| hash.wrapping_mul(1_000_003).wrapping_add(u64::from(*letter)));
    let tag: String = (0..6).map(|place| char::from(b'A' + (hash / 26u64.pow(place) % 26) as u8)).collect();
    let name = format!("{tag}+{}", FONT_NAMES[usize::from(bold)]);
    let name = Name(name.as_bytes());
    pdf.type0_font(root)
        .base_font(name)
        .encoding_predefined(Name(b"Identity-H"))
        .descendant_font(glyph_set)
        .to_unicode(letter_map);
    pdf.cid_font(glyph_set)
        .subtype(CidFontType::Type2)
        .base_font(name)
        .system_info(IDENTITY)
        .font_descriptor(descriptor)
        .cid_to_gid_map_stream(glyph_map)
        .widths()
        .consecutive(1, widths);
    let face = font::face(bold);
    let scaled = |units: i16| f32::from(units) * 1000.0 / f32::from(face.units_per_em());
    let ttf_parser::Rect { x_min, y_min, x_max, y_max } = face.global_bounding_box();
    pdf.font_descriptor(descriptor)
        .name(name)
        .flags(FontFlags::SYMBOLIC)
        .bbox(Rect::new(scaled(x_min), scaled(y_min), scaled(x_max), scaled(y_max)))
        .italic_angle(0.0)
        .ascent(scaled(face.ascender()))
        .descent(scaled(face.descender()))
        .cap_height(scaled(face.capital_height().unwrap_or(face.ascender())))
        // It is required, and only serves a reader that lacks the font.
        .stem_v(0.0)
        .font_file2(file);
    let subset =
        subsetter::subset(font::file(bold), 0, &kept).map_err(|it| anyhow!("cannot embed the font: {it}"))?;
    pdf.stream(file, &deflate(&subset)?)
        .filter(Filter::FlateDecode)
        .pair(Name(b"Length1"), subset.len() as i32);
    pdf.stream(glyph_map, &glyphs);
    pdf.cmap(letter_map, &unicode.finish());
    Ok(root)
}

fn deflate(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}
