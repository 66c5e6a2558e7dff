//! How often each loop of a schedule runs for each leaf, at the nest's constant sizes or else at nominal ones.

use std::collections::HashMap;
use std::iter::zip;

use ir::{
    Access, Addressing, Affine, ArrayKind, Assign, Atom, Condition, Expr, Loop, Nest, Reference, Statement,
    StatementId, Trend, VarId,
};
use itertools::Itertools;
use machine::costs::{NOMINAL_SIZES, NOMINAL_SPARSE_ROW, NOMINAL_TAPS, SHORT_LOOP};
use opt::dependence::Analysis;
use opt::transform::{Cell, Leaf, LoopId, Marks, Schedule, storage};

use super::{Model, Scope};
use crate::stride::Direction;

/// A leaf with the loops around it.
pub struct Placed<'s> {
    pub leaf: &'s Leaf,
    pub assign: &'s Assign,
    pub path: Vec<LoopId>,
    pub levels: Vec<Level<'s>>,
    /// Its distinct reads and its write, unless they are of a temporary that needs only one cell.
    pub accesses: Vec<Stored<'s>>,
    /// Corrects the product of the trips, so that the pieces of a statement add up to the whole.
    weight: f64,
}

pub struct Stored<'s> {
    pub access: &'s Access,
    pub writes: bool,
    /// For a temporary, what the schedule makes of each of its counters.
    pub cells: Option<Vec<Cell>>,
}

/// One loop, as one leaf goes through it.
pub struct Level<'s> {
    pub marks: &'s Marks,
    pub trips: f64,
    /// A skewed loop takes so many times more values than that, each with fewer iterations inside.
    pub stretch: f64,
    /// How many of those go through the loops inside together, in lanes or jammed.
    pub together: f64,
    /// The loop of the source whose iterations it runs, or cuts into blocks.
    pub source: Option<&'s Loop>,
    pub direction: Direction,
}

impl Placed<'_> {
    pub fn level_of(&self, has: impl Fn(&Marks) -> bool) -> Option<usize> {
        self.levels.iter().position(|level| has(level.marks))
    }

    /// The iterations of the `depth` outermost loops.
    pub fn iterations(&self, depth: usize) -> f64 {
        self.weight * self.levels[..depth].iter().map(|level| level.trips).product::<f64>()
    }

    /// How often the statement runs.
    pub fn count(&self) -> f64 {
        self.iterations(self.levels.len())
    }

    /// How often the loop at `level` is entered.
    pub fn entries(&self, level: usize) -> f64 {
        self.iterations(level) / self.levels[..level].iter().map(|level| level.together).product::<f64>()
    }

    /// The level of the innermost loop that is not unrolled away.
    pub fn innermost(&self) -> Option<usize> {
        self.levels.iter().rposition(|level| level.trips > SHORT_LOOP as f64 || level.marks.is_blocked())
    }
}

/// By the most long dimensions that an array has.
pub fn nominal_size(nest: &Nest, analysis: &Analysis) -> i64 {
    let ranks = analysis.statements.values().flat_map(|statement| {
        let long = statement
            .loops
            .iter()
            .filter(|source| source.most_trips().is_none_or(|trips| trips > SHORT_LOOP));
        let accesses = statement.assign.accesses().filter(|access| nest.arrays[access.array].is_memory());
        accesses.map(move |access| {
            access
                .subscripts
                .iter()
                .filter(|index| long.clone().any(|source| index.mentions(source.counter)))
                .count()
        })
    });
    NOMINAL_SIZES[ranks.max().unwrap_or(1).clamp(1, NOMINAL_SIZES.len()) - 1]
}

/// The sizes that give the width of a window, as those of `j` and `k` do in `a[y + j][x + k]`.
pub fn window_sizes(nest: &Nest, analysis: &Analysis) -> Vec<VarId> {
    let widths = analysis.statements.values().flat_map(|Statement { assign, loops, .. }| {
        let sliding = |index: &Expr| {
            loops.iter().filter(|source| index.slope(source.counter) == Some(1)).skip(1).last()
        };
        let windows =
            assign.loads().map(move |read| read.subscripts.iter().filter_map(sliding).collect_vec());
        windows.filter(|loops| loops.len() > 1).flatten().filter_map(Loop::trips)
    });
    widths.filter(|width| !nest.has_counter(width)).flat_map(|width| width.vars()).collect()
}

impl Model<'_> {
    /// What an unknown size is taken to be.
    pub(super) fn size(&self, var: VarId) -> i64 {
        if self.window_sizes.contains(&var) { NOMINAL_TAPS } else { self.nominal }
    }

    pub(super) fn place<'s>(&'s self, schedule: &'s Schedule, scope: &Scope) -> Vec<Placed<'s>> {
        let all = schedule.placed_leaves();
        let count = |statement, filter: &Condition| self.trips_of(statement, filter).iter().product::<f64>();
        let inside = all.iter().filter(|(_, leaf)| scope.holds(leaf)).collect_vec();
        let statements = &self.analysis.statements;
        let arrays = inside
            .iter()
            .map(|(_, leaf)| statements[leaf.statement].assign.accesses().map(|access| access.array));
        let cells =
            |array| (array, storage(schedule, self.nest, statements, array).map(|storage| storage.cells));
        let cells: HashMap<_, _> = arrays.flatten().unique().map(cells).collect();
        let stored = |(access, writes): (&'s Access, bool)| {
            let cells = cells[&access.array].clone();
            let is_expanded = |cells: &Vec<Cell>| cells.iter().any(|cell| *cell != Cell::Fixed);
            cells.as_ref().map_or(self.nest.arrays[access.array].is_memory(), is_expanded).then_some(Stored {
                access,
                writes,
                cells,
            })
        };
        let place = |(path, leaf): &(Vec<LoopId>, &'s Leaf)| {
            let pieces = all.iter().filter(|(_, piece)| piece.statement == leaf.statement);
            let counted: f64 = pieces.map(|(_, piece)| count(piece.statement, &piece.filter)).sum();
            let assign = &statements[leaf.statement].assign;
            let accesses = assign.loads().unique().map(|read| (read, false)).chain([(&assign.target, true)]);
            Placed {
                leaf,
                assign,
                accesses: accesses.filter_map(stored).collect(),
                path: path.clone(),
                levels: self.levels(leaf, schedule.marks(path)),
                weight: count(leaf.statement, &Condition::TRUE) / counted,
            }
        };
        let mut placed = inside.into_iter().map(place).collect_vec();
        self.count_lanes(&mut placed);
        placed
    }

    /// Deals the trips of the source's loops out to those of the schedule.
    fn levels<'s>(&'s self, leaf: &Leaf, marks: Vec<&'s Marks>) -> Vec<Level<'s>> {
        let statement = &self.analysis.statements[leaf.statement];
        let slopes =
            |row: &Affine| statement.loops.iter().map(|own| row.slope(own.counter).unwrap_or(0)).collect();
        let mut basis = Vec::new();
        let sources = leaf.rows.iter().map(|row| extend_basis(&mut basis, slopes(row))).collect_vec();
        let mut left = self.trips_of(leaf.statement, &leaf.filter);
        let level = |(level, (row, marks)): (usize, (&Affine, &'s Marks))| {
            let (source, block) = match row.as_atom() {
                Some(Atom::Floor(points, size)) => {
                    let own = leaf.rows.iter().position(|row| row == &**points).and_then(|at| sources[at]);
                    (
                        own.or(statement.loops.iter().rposition(|own| points.mentions(own.counter))),
                        *size as f64,
                    )
                }
                _ => (sources[level], 0.0),
            };
            let spans = zip(&statement.loops, &left)
                .map(|(own, trips)| row.slope(own.counter).unwrap_or(0).abs() as f64 * (trips - 1.0));
            let values = 1.0 + spans.sum::<f64>();
            let trips = source.map_or(1.0, |at| {
                let block = block / statement.loops[at].step.abs() as f64;
                let block = match (marks.parts, marks.stretch) {
                    (Some(parts), _) => left[at] / parts as f64,
                    (_, Some(most)) => (left[at] / self.costs.threads).min(block * most as f64).max(block),
                    _ => block,
                };
                let trips = (left[at] / block.max(1.0)).max(1.0);
                left[at] /= trips;
                trips
            });
            // The rows that a jam leaves over run singly.
            let jam = marks.jam.map_or(1.0, |rows| rows as f64);
            let together = trips / ((trips / jam).floor() + trips.floor() % jam).max(1.0);
            let source = source.map(|at| &statement.loops[at]);
            let together = if marks.jam.is_some() { together } else { 1.0 };
            let stretch = if source.is_some() && block == 0.0 { (values / trips).max(1.0) } else { 1.0 };
            Level {
                marks,
                trips,
                stretch,
                together,
                source,
                direction: Direction::new(statement, leaf, level),
            }
        };
        leaf.rows.iter().zip(marks).enumerate().map(level).collect()
    }

    fn trips_of(&self, id: StatementId, filter: &Condition) -> Vec<f64> {
        let mut known = self.pieces.borrow_mut();
        let measure = || self.measure(&self.analysis.statements[id], filter);
        known.entry((id, filter.clone())).or_insert_with(measure).clone()
    }

    /// The trips of each of a statement's loops, in the middle of the loops around it.
    fn measure(&self, statement: &Statement, filter: &Condition) -> Vec<f64> {
        let bounds = Condition::all(statement.loops.iter().map(Loop::iterations));
        let branches = statement.domain.conjuncts().iter().filter(|test| !bounds.conjuncts().contains(test));
        let tests =
            branches.chain(filter.conjuncts()).filter(|test| self.cuts_range(test, &bounds)).collect_vec();
        let (mut middles, mut all) = (Vec::<(VarId, i64)>::new(), Vec::<f64>::new());
        for (depth, source) in statement.loops.iter().enumerate() {
            let outer = |var| {
                middles.iter().find(|(own, _)| *own == var).map_or(self.size(var), |&(_, middle)| middle)
            };
            let value = |value: &Affine| value.substitute(&|var| Some(outer(var).into())).constant();
            // Bounds that are the difference of two sizes say nothing.
            let told = source.trips().map(|trips| value(&trips));
            let trips = match told.filter(|&trips| trips > SHORT_LOOP || source.most_trips().is_some()) {
                _ if source.data_bounds.is_some() => NOMINAL_SPARSE_ROW,
                told => told.unwrap_or(self.nominal),
            };
            let trips = self.room(source).map_or(trips, |room| trips.min(room));
            let (start, mut range) = (value(source.bounds().0), [0, trips.max(1) - 1]);
            let counter = |trip: i64| start + trip * source.step;
            let is_own = |test: &&&Condition| {
                statement.loops.iter().rposition(|own| test.mentions(own.counter)) == Some(depth)
            };
            for &test in tests.iter().filter(is_own) {
                let holds = |trip| {
                    let at =
                        |var| Some(if var == source.counter { counter(trip) } else { outer(var) }.into());
                    test.substitute(&at).as_constant() != Some(false)
                };
                let is_thin = matches!(test, Condition::Zero(_)) || filter.conjuncts().contains(test);
                range = narrow(range, holds).unwrap_or(if is_thin { [range[0]; 2] } else { range });
            }
            all.last_mut().filter(|_| source.runs_once).into_iter().for_each(|around| *around = 1.0);
            all.push((range[1] - range[0] + 1) as f64);
            middles.push((source.counter, counter(range[0].midpoint(range[1]))));
        }
        all
    }

    /// The most iterations that a loop can have within the declared lengths of the arrays that it runs through.
    fn room(&self, source: &Loop) -> Option<i64> {
        let is_sure = |statement: &&Statement| {
            statement.counters().contains(&source.counter)
                && statement.domain == Condition::all(statement.loops.iter().map(Loop::iterations))
        };
        let references = self.analysis.statements.values().filter(is_sure).flat_map(Statement::references);
        let rooms =
            references.filter(|reference| reference.certain).flat_map(|Reference { access, .. }| {
                let array = &self.nest.arrays[access.array];
                let rows = if let ArrayKind::Object { rows, .. } = array.kind { rows } else { None };
                let is_declared = array.is_memory() && array.addressing == Addressing::Direct;
                let lengths = [rows]
                    .into_iter()
                    .chain(array.extents.iter().map(Affine::as_constant))
                    .filter(move |_| is_declared);
                zip(access.subscripts, lengths).filter_map(|(subscript, length)| {
                    length?.checked_div((subscript.slope(source.counter)? * source.step).abs())
                })
            });
        // An array of one element may stand for a longer one at the end of a struct.
        rooms.filter(|&room| room > 1).min()
    }

    /// Whether the test cuts a range of iterations at one end. One that chooses by the sizes, or has a size that the
    /// `bounds` lack, may go either way.
    fn cuts_range(&self, test: &Condition, bounds: &Condition) -> bool {
        let is_monotone = |var| test.values().iter().all(|value| value.trend(var) != Trend::Mixed);
        test.vars().into_iter().all(|var| {
            if self.nest.is_counter(var) {
                is_monotone(var)
            } else {
                bounds.mentions(var) && !matches!(test, Condition::Any(_))
            }
        })
    }
}

/// The part of a range in which a test holds, found by bisection from the end at which it does.
fn narrow([first, last]: [i64; 2], holds: impl Fn(i64) -> bool) -> Option<[i64; 2]> {
    let edge = |mut inside: i64, mut outside: i64| {
        while inside.abs_diff(outside) > 1 {
            let middle = inside.midpoint(outside);
            if holds(middle) { inside = middle } else { outside = middle }
        }
        inside
    };
    match (holds(first), holds(last)) {
        (true, true) => Some([first, last]),
        (true, false) => Some([first, edge(first, last)]),
        (false, true) => Some([edge(last, first), last]),
        (false, false) => None,
    }
}

/// Gaussian elimination. Gives the place of the vector's pivot, unless it depends on those before it.
fn extend_basis(basis: &mut Vec<(usize, Vec<i64>)>, vector: Vec<i64>) -> Option<usize> {
    let rest = basis.iter().fold(vector, |rest, (pivot, known)| {
        rest.iter().zip(known).map(|(own, other)| own * known[*pivot] - other * rest[*pivot]).collect()
    });
    let pivot = rest.iter().rposition(|&factor| factor != 0)?;
    basis.push((pivot, rest));
    Some(pivot)
}
