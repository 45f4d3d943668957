//! The costs of an edge.

/// A cost for each pair of options of two nodes. *Side* 0 is the node of the rows.
pub(super) struct Matrix {
    shape: [usize; 2],
    costs: Vec<f64>,
    /// For each side, the most of its options that one option of the other side forbids.
    denied: [usize; 2],
}

impl Matrix {
    pub fn new(rows: usize, columns: usize, mut cost: impl FnMut(usize, usize) -> f64) -> Matrix {
        let mut costs = Vec::with_capacity(rows * columns);
        let (mut in_row, mut in_column) = (vec![0; rows], vec![0; columns]);
        for (row, in_row) in in_row.iter_mut().enumerate() {
            for (column, in_column) in in_column.iter_mut().enumerate() {
                let cost = cost(row, column);
                *in_row += usize::from(cost.is_infinite());
                *in_column += usize::from(cost.is_infinite());
                costs.push(cost);
            }
        }
        let denied = [in_column, in_row].map(|counts| counts.into_iter().max().unwrap_or(0));
        Matrix { shape: [rows, columns], costs, denied }
    }

    /// The cost when the node on `side` takes `own` and the other takes `theirs`.
    #[inline]
    pub fn cost(&self, side: usize, own: usize, theirs: usize) -> f64 {
        let (row, column) = if side == 0 { (own, theirs) } else { (theirs, own) };
        self.costs[row * self.shape[1] + column]
    }

    pub fn denied(&self, side: usize) -> usize {
        self.denied[side]
    }

    /// The sum with a matrix in which this one's rows are on `side`.
    pub fn plus(&self, other: &Matrix, side: usize) -> Matrix {
        let sum = |row, column| self.cost(0, row, column) + other.cost(side, row, column);
        Matrix::new(self.shape[0], self.shape[1], sum)
    }

    /// If every entry is the sum of one number for its row and one for its column, those numbers.
    /// The nodes are then independent.
    pub fn separate(&self) -> Option<[Vec<f64>; 2]> {
        let [rows, columns] = self.shape;
        let least = |row: &[f64]| row.iter().copied().fold(f64::INFINITY, f64::min);
        let of_rows: Vec<_> = self.costs.chunks(columns).map(least).collect();
        let mut finite = (0..rows).filter(|&row| of_rows[row].is_finite());
        let rest = |row: usize| (0..columns).map(move |it| self.cost(0, row, it));
        let first = finite.next()?;
        let of_columns: Vec<_> = rest(first).map(|cost| cost - of_rows[first]).collect();
        let is_sum = |row: usize| {
            rest(row).zip(&of_columns).all(|(cost, of_column)| {
                let sum = of_rows[row] + of_column;
                cost == sum || (cost - sum).abs() < 1e-12 * cost.min(sum)
            })
        };
        finite.all(is_sum).then_some([of_rows, of_columns])
    }
}
