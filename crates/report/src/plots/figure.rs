//! A figure as data, and its drawing with plotters.
//!
//! Lengths are in pixels of the PNG, which is 300 dots an inch at the width of a page.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Once;

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use ralab_experiment::{Error, UNFINISHED, write_atomically};

use super::axis::{Axis, Scale};
use super::style::{GRID, INK, MUTED, PALETTE, Style};

const FONT: &str = "DejaVu Sans, Verdana, sans-serif";
const WIDTH: i32 = 2100;
const MARGIN: i32 = 20;
const TITLE_SIZE: f64 = 38.0;
const TEXT_SIZE: f64 = 29.0;
const SMALL_SIZE: f64 = 26.0;
const LINE_HEIGHT: i32 = 36;
/// What a panel needs beside its plotting area: a title above, ticks and a label below.
const PANEL_TITLE: i32 = 56;
const X_LABELS: i32 = 76;
const Y_LABELS: i32 = 124;

pub(crate) struct Figure {
    pub name: &'static str,
    pub title: String,
    /// How to read it. It is part of the image, so that it travels with it.
    pub(super) note: String,
    pub(super) legend: Vec<Key>,
    pub(super) panels: Vec<Panel>,
}

/// An entry of a legend.
pub(super) struct Key {
    pub label: String,
    pub style: Style,
    pub has_line: bool,
}

pub(super) struct Panel {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub marks: Vec<Mark>,
}

pub(super) type Point = (f64, f64);

pub(super) enum Mark {
    Markers(Vec<Point>, Style),
    /// Many small points.
    Cloud(Vec<Point>, RGBColor),
    Line(Vec<Point>, Style),
    /// A thin line for reference.
    Guide(Point, Point),
    /// A box between two corners.
    Bar(Point, Point, RGBColor),
    /// Text beside a point, on the side that has more room.
    Remark(Point, String),
}

type Area<B> = DrawingArea<B, Shift>;
type Drawn<B> = Result<(), DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;
type Pixel = (i32, i32);

/// Where the parts of a figure go.
struct Layout {
    columns: i32,
    /// The width of the names that the panels of a row share, if they do.
    names: i32,
    panel: (i32, i32),
    title: Vec<String>,
    note: Vec<String>,
    key_width: i32,
    panels_top: i32,
    legend_top: i32,
    note_top: i32,
    height: i32,
}

impl Figure {
    /// Writes the SVG and the PNG, and returns the SVG.
    pub fn write(&self, folder: &Path) -> Result<String, Error> {
        static FONT_LOADED: Once = Once::new();
        FONT_LOADED.call_once(|| {
            let loaded =
                plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
            assert!(loaded.is_ok(), "the embedded font is valid");
        });
        let layout = self.layout();
        let size = (WIDTH as u32, layout.height as u32);
        let (svg_path, png_path) =
            ["svg", "png"].map(|it| folder.join(self.name).with_extension(it)).into();
        let mut svg = String::new();
        let drawn =
            self.draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area(), &layout);
        drawn.map_err(|cause| Error::in_file(&svg_path, cause))?;
        write_atomically(&svg_path, svg.as_bytes())?;
        let failed = |cause: &dyn std::error::Error| Error::in_file(&png_path, cause);
        let draft = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .suffix(".png")
            .make_in(folder, |it| std::fs::File::create_new(it));
        let draft = draft.map_err(|it| failed(&it))?.into_temp_path();
        self.draw(&BitMapBackend::new(&draft, size).into_drawing_area(), &layout)
            .map_err(|it| failed(&it))?;
        draft.persist(&png_path).map_err(|it| failed(&it))?;
        Ok(svg)
    }

    fn layout(&self) -> Layout {
        let count = self.panels.len() as i32;
        let (names, plot_height, most_columns) = match &self.panels[0].y.scale {
            Scale::Names(names) => {
                let width = names.iter().map(|name| width_of(name, TEXT_SIZE)).max().unwrap_or(0);
                (
                    width + MARGIN,
                    LINE_HEIGHT * names.len().max(2) as i32,
                    if width < 520 { 5 } else { 3 },
                )
            }
            _ => (0, [760, 620, 460][count.min(3) as usize - 1], if count == 4 { 2 } else { 3 }),
        };
        let rows = (count + most_columns - 1) / most_columns;
        let columns = (count + rows - 1) / rows;
        let panel = ((WIDTH - 2 * MARGIN - names) / columns, PANEL_TITLE + plot_height + X_LABELS);
        let (title, note) = (wrap(&self.title, TITLE_SIZE), wrap(&self.note, SMALL_SIZE));
        let labels = self.legend.iter().map(|key| width_of(&key.label, TEXT_SIZE));
        let key_width = (labels.max().unwrap_or(0) + 120).min(WIDTH - 2 * MARGIN);
        let legend_rows = self.legend.len().div_ceil(((WIDTH - 2 * MARGIN) / key_width) as usize);
        let panels_top = MARGIN + 48 * title.len() as i32;
        let legend_top = panels_top + rows * panel.1 + 20;
        let note_top = legend_top + LINE_HEIGHT * legend_rows as i32 + 10;
        let height = note_top + LINE_HEIGHT * note.len() as i32 + MARGIN;
        Layout {
            columns,
            names,
            panel,
            title,
            note,
            key_width,
            panels_top,
            legend_top,
            note_top,
            height,
        }
    }

    fn draw<B: DrawingBackend>(&self, root: &Area<B>, layout: &Layout) -> Drawn<B> {
        root.fill(&WHITE)?;
        for (at, line) in (0..).zip(&layout.title) {
            root.draw_text(
                line,
                &text(TITLE_SIZE, INK, HPos::Left),
                (MARGIN, MARGIN + 20 + 48 * at),
            )?;
        }
        for (at, panel) in (0..).zip(&self.panels) {
            let (row, column) = (at / layout.columns, at % layout.columns);
            let names = if column == 0 { layout.names } else { 0 };
            let left = MARGIN + layout.names - names + column * layout.panel.0;
            let corner = (left, layout.panels_top + row * layout.panel.1);
            let area = root.clone().shrink(corner, (layout.panel.0 + names, layout.panel.1));
            panel.draw(root, &area, if layout.names > 0 { names } else { Y_LABELS })?;
        }
        let keys_across = (WIDTH - 2 * MARGIN) / layout.key_width;
        for (at, key) in (0..).zip(&self.legend) {
            let x = MARGIN + at % keys_across * layout.key_width;
            let y = layout.legend_top + at / keys_across * LINE_HEIGHT + LINE_HEIGHT / 2;
            if key.has_line {
                draw_line(root, vec![(x, y), (x + 76, y)], key.style)?;
            }
            draw_marker(root, (x + if key.has_line { 38 } else { 62 }, y), key.style)?;
            root.draw_text(&key.label, &text(TEXT_SIZE, INK, HPos::Left), (x + 88, y))?;
        }
        for (at, line) in (0..).zip(&layout.note) {
            let y = layout.note_top + at * LINE_HEIGHT + LINE_HEIGHT / 2;
            root.draw_text(line, &text(SMALL_SIZE, MUTED, HPos::Left), (MARGIN, y))?;
        }
        root.present()
    }
}

impl Panel {
    fn draw<B: DrawingBackend>(&self, root: &Area<B>, area: &Area<B>, y_labels: i32) -> Drawn<B> {
        let mut chart = ChartBuilder::on(area)
            .margin_top(PANEL_TITLE)
            .margin_right(36)
            .x_label_area_size(X_LABELS)
            .y_label_area_size(y_labels)
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let (across, down) = chart.plotting_area().get_pixel_range();
        chart
            .configure_mesh()
            .x_labels((across.len() / 100).clamp(4, 10))
            .y_labels(7)
            .bold_line_style(GRID.stroke_width(2))
            .axis_style(MUTED.stroke_width(2))
            .label_style((FONT, TEXT_SIZE).into_font().color(&INK))
            .x_desc(&self.x.label)
            .y_desc(&self.y.label)
            .draw()?;
        let middle = (across.start + across.end) / 2;
        let title = fitted(&self.title, TEXT_SIZE, across.len() as i32 + 60);
        root.draw_text(&title, &text(TEXT_SIZE, INK, HPos::Center), (middle, down.start - 22))?;
        let place = |point: &Point| chart.backend_coord(point);
        self.marks.iter().try_for_each(|mark| mark.draw(root, &place, middle))
    }
}

impl Mark {
    fn draw<B: DrawingBackend>(
        &self,
        root: &Area<B>,
        place: &dyn Fn(&Point) -> Pixel,
        middle: i32,
    ) -> Drawn<B> {
        match self {
            Mark::Markers(points, style) => {
                points.iter().try_for_each(|it| draw_marker(root, place(it), *style))
            }
            Mark::Cloud(points, color) => {
                // Points that would hide each other are drawn once, which bounds the size of an SVG.
                let mut taken = HashSet::new();
                let mut shown =
                    points.iter().map(place).filter(|(x, y)| taken.insert((x / 4, y / 4)));
                shown.try_for_each(|it| root.draw(&Circle::new(it, 5, color.mix(0.55).filled())))
            }
            Mark::Line(points, style) => {
                draw_line(root, points.iter().map(place).collect(), *style)
            }
            Mark::Guide(from, to) => {
                root.draw(&PathElement::new(vec![place(from), place(to)], MUTED.stroke_width(2)))
            }
            Mark::Bar(from, to, color) => {
                root.draw(&Rectangle::new([place(from), place(to)], color.filled()))
            }
            Mark::Remark(point, remark) => {
                let (x, y) = place(point);
                let (x, side) =
                    if x > middle { (x - 14, HPos::Right) } else { (x + 14, HPos::Left) };
                root.draw_text(
                    &fitted(remark, SMALL_SIZE, 320),
                    &text(SMALL_SIZE, PALETTE[1], side),
                    (x, y),
                )
            }
        }
    }
}

fn draw_marker<B: DrawingBackend>(root: &Area<B>, at: Pixel, style: Style) -> Drawn<B> {
    root.draw(&Polygon::new(style.shape.outline(at, 10.0), style.color))?;
    if !style.is_filled {
        root.draw(&Polygon::new(style.shape.outline(at, 6.0), WHITE))?;
    }
    Ok(())
}

fn draw_line<B: DrawingBackend>(root: &Area<B>, mut points: Vec<Pixel>, style: Style) -> Drawn<B> {
    points.dedup();
    let stroke = style.color.stroke_width(4);
    match style.dash {
        _ if points.len() < 2 => Ok(()),
        Some((dash, gap)) => root.draw(&DashedPathElement::new(points, dash, gap, stroke)),
        None => root.draw(&PathElement::new(points, stroke)),
    }
}

fn text(size: f64, color: RGBColor, side: HPos) -> TextStyle<'static> {
    (FONT, size).into_font().color(&color).pos(Pos::new(side, VPos::Center))
}

fn width_of(text: &str, size: f64) -> i32 {
    (FONT, size).into_font().box_size(text).map_or(0, |(width, _)| width as i32)
}

/// The text, cut short if it is wider than `width`.
fn fitted(text: &str, size: f64, width: i32) -> String {
    let letters = text.chars().count() as i32;
    match width_of(text, size) {
        whole if whole > width => shortened(text, (letters * width / whole).max(4) as usize),
        _ => shortened(text, usize::MAX),
    }
}

/// The text with its middle left out if it is long, and with nothing that XML forbids.
pub(super) fn shortened(text: &str, most: usize) -> String {
    let letters: Vec<_> = text.chars().filter(|letter| !letter.is_control()).collect();
    if letters.len() <= most {
        return letters.into_iter().collect();
    }
    let (head, tail) = (&letters[..most / 2], &letters[letters.len() - (most - 1) / 2..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

fn wrap(text: &str, size: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace().map(|word| shortened(word, 80)) {
        match lines.last_mut() {
            Some(line) if width_of(&format!("{line} {word}"), size) < WIDTH - 2 * MARGIN => {
                *line += &format!(" {word}");
            }
            _ => lines.push(word),
        }
    }
    lines
}
