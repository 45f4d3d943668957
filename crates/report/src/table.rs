//! A table, and its forms as text, Markdown and LaTeX. The report's template has the HTML form.

use crate::number;

pub(crate) struct Table {
    pub title: String,
    /// How to read it.
    pub note: String,
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

pub(crate) struct Row {
    pub cells: Vec<Cell>,
    pub is_baseline: bool,
    pub has_failed: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Cell {
    pub text: String,
    /// The number to sort it by, if it is one.
    pub value: Option<f64>,
}

impl Cell {
    pub fn text(text: impl ToString) -> Cell {
        Cell { text: text.to_string().replace(char::is_control, " "), value: None }
    }

    pub fn amount(value: impl Into<Option<f64>>) -> Cell {
        Cell::number(value.into(), number::amount)
    }

    pub fn count(count: usize) -> Cell {
        Cell::amount(count as f64)
    }

    pub fn ratio(value: impl Into<Option<f64>>) -> Cell {
        Cell::number(value.into(), number::ratio)
    }

    fn number(value: Option<f64>, format: fn(f64) -> String) -> Cell {
        Cell { text: value.map_or("-".to_owned(), format), value }
    }
}

impl Row {
    pub fn plain(cells: Vec<Cell>) -> Row {
        Row { cells, is_baseline: false, has_failed: false }
    }
}

impl Table {
    pub fn new<'a>(title: String, columns: impl IntoIterator<Item = &'a str>) -> Table {
        let columns = columns.into_iter().map(str::to_owned).collect();
        Table { title, note: String::new(), columns, rows: Vec::new() }
    }

    /// Whether a column is one of numbers, which are set to the right.
    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row.cells[column].value.is_some())
    }

    /// The header and then the rows.
    fn lines(&self) -> impl Iterator<Item = Vec<&str>> {
        let header = self.columns.iter().map(String::as_str).collect();
        let rows =
            self.rows.iter().map(|row| row.cells.iter().map(|it| it.text.as_str()).collect());
        std::iter::once(header).chain(rows)
    }

    fn alignments(&self) -> impl Iterator<Item = bool> {
        (0..self.columns.len()).map(|column| self.is_numeric(column))
    }

    pub fn as_text(&self) -> String {
        let mut widths = vec![0; self.columns.len()];
        for line in self.lines() {
            widths
                .iter_mut()
                .zip(line)
                .for_each(|(width, it)| *width = it.chars().count().max(*width));
        }
        let layout: Vec<_> = widths.into_iter().zip(self.alignments()).collect();
        let padded = |(text, &(width, is_numeric)): (&str, &(usize, bool))| {
            let padding = " ".repeat(width - text.chars().count());
            if is_numeric { padding + text } else { text.to_owned() + &padding }
        };
        let lines =
            self.lines().map(|line| line.into_iter().zip(&layout).map(padded).collect::<Vec<_>>());
        let body: String = lines.map(|line| line.join("  ").trim_end().to_owned() + "\n").collect();
        if self.title.is_empty() { body } else { format!("{}\n{body}", self.title) }
    }

    pub fn as_markdown(&self) -> String {
        let mut lines: Vec<Vec<_>> =
            self.lines().map(|it| it.into_iter().map(markdown).collect()).collect();
        lines.insert(
            1,
            self.alignments().map(|right| if right { "--:" } else { "---" }.into()).collect(),
        );
        let body: String = lines.iter().map(|line| format!("| {} |\n", line.join(" | "))).collect();
        let note = if self.note.is_empty() { String::new() } else { markdown(&self.note) + "\n\n" };
        format!("## {}\n\n{note}{body}", markdown(&self.title))
    }

    /// A `longtable` with the rules of `booktabs`.
    pub fn as_latex(&self) -> String {
        let line = |cells: Vec<&str>| {
            cells.into_iter().map(latex).collect::<Vec<_>>().join(" & ") + " \\\\\n"
        };
        let mut lines = self.lines().map(line);
        let (header, body) = (lines.next().unwrap_or_default(), lines.collect::<String>());
        let alignment: String =
            self.alignments().map(|right| if right { 'r' } else { 'l' }).collect();
        let caption = latex(format!("{}. {}", self.title, self.note).trim_end());
        format!(
            "% Needs the packages booktabs and longtable.\n\\begin{{longtable}}{{{alignment}}}\n\
             \\caption{{{caption}}} \\\\\n\\toprule\n{header}\\midrule\n\\endfirsthead\n\
             \\toprule\n{header}\\midrule\n\\endhead\n{body}\\bottomrule\n\\end{{longtable}}\n"
        )
    }
}

/// Text as Markdown must spell it to show it unchanged.
pub(crate) fn markdown(text: &str) -> String {
    let escaped = |c: char| r"\`*_[]<>|&~$#".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}

fn latex(text: &str) -> String {
    let escaped = |c: char| match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => r"\textbackslash{}".to_owned(),
        '^' => r"\textasciicircum{}".to_owned(),
        '~' => r"\textasciitilde{}".to_owned(),
        '<' => r"\textless{}".to_owned(),
        '>' => r"\textgreater{}".to_owned(),
        '|' => r"\textbar{}".to_owned(),
        // At the start of a row these would belong to the `\\` before them.
        '[' | ']' | '*' => format!("{{{c}}}"),
        _ => c.to_string(),
    };
    text.chars().map(escaped).collect()
}
