//! Where a schedule puts the points of a plane, and which of them could run at once.

use ir::{Affine, Atom, gcd};
use itertools::Itertools;
use opt::transform::Header;
use report::page::{Arrow, Dot, View};

use super::plane::{Plane, Point};
use crate::user_steps::Snapshot;

/// Real tiles are larger than the whole plane, so none is drawn wider than this.
const TILE_SIDE: i64 = 3;

/// A loop around a body.
struct Row<'a> {
    header: &'a Header,
    value: &'a Affine,
    /// The coefficient of each of the plane's counters in `value`, or for a tile loop in its dividend.
    slopes: Vec<i64>,
}

/// The plane under a snapshot's schedule. The caller fills in `steps`. None if a point's position depends on data.
pub fn after(snapshot: &Snapshot, plane: &Plane, arrows: &[Arrow]) -> Option<View> {
    let rows = (0..plane.bodies.len()).map(|body| rows(snapshot, plane, body)).collect_vec();
    let axes = rows.iter().map(|rows| axes(rows)).collect_vec();
    let blocks = rows.iter().map(|rows| blocks(rows)).collect_vec();
    let along = |row_of: &dyn Fn(usize) -> Option<Affine>| {
        let value = |point: &Point| row_of(point.body).map_or(Some(0), |row| plane.value(&row, point));
        plane.points.iter().map(value).collect::<Option<Vec<_>>>().map(from_zero)
    };
    let [down, across] = [0, 1].map(|nth| along(&|body| axes[body][nth].map(|row| row.value.clone())));
    let (down, across, main) = (down?, across?, plane.points[0].body);

    // Bodies that are tiled unlike one another have no tiles in common.
    let is_tiled = !blocks[main].is_empty() && blocks.iter().map(Vec::len).all_equal();
    let mut tiles = vec![vec![]; plane.points.len()];
    for (nth, row) in blocks[main].iter().enumerate().filter(|_| is_tiled) {
        let side = if let Some((_, size @ 2..)) = row.block() { size.min(TILE_SIDE) } else { TILE_SIDE };
        let values = along(&|body| blocks[body][nth].block().map(|(dividend, _)| dividend.clone()))?;
        tiles.iter_mut().zip(values).for_each(|(tile, value)| tile.push(value / side));
    }
    // A tile is numbered by its first point.
    let tiles = tiles.iter().flat_map(|tile| tiles.iter().position(|other| other == tile)).collect_vec();
    let of_tiles = fronts(&tiles, arrows).filter(|_| is_tiled);
    let has_tile_fronts = of_tiles.is_some();
    let fronts = of_tiles.or_else(|| fronts(&(0..tiles.len()).collect_vec(), arrows))?;

    let dot = |(nth, point): (usize, &Point)| Dot {
        place: [across[nth], down[nth]],
        body: point.body,
        tile: is_tiled.then_some(tiles[nth]),
        front: fronts[nth],
    };
    let marked = rows[main].iter().filter_map(|row| Some(format!("{} {}", row.header.name, row.manner()?)));
    Some(View {
        steps: vec![],
        axes: axes[main].map(|axis| axis.map(|row| row.value.show(&plane.nest.names()))),
        marks: marked.collect(),
        has_tile_fronts,
        points: plane.points.iter().enumerate().map(dot).collect(),
    })
}

/// The loops around a body. If it was split, the deepest piece stands for all, since it has most iterations of a
/// large problem.
fn rows<'a>(snapshot: &'a Snapshot, plane: &Plane, body: usize) -> Vec<Row<'a>> {
    let (counters, placed) = (plane.axes(body), snapshot.schedule.placed_leaves());
    let pieces = placed.into_iter().filter(|(_, leaf)| leaf.statement == plane.bodies[body][0]);
    let Some((path, leaf)) = pieces.max_by_key(|(path, _)| path.len()) else { return vec![] };
    let row = |(id, value)| {
        let row = Row { header: &snapshot.schedule.headers[id], value, slopes: vec![] };
        let moving = row.block().map_or(value, |(dividend, _)| dividend);
        Row { slopes: counters.iter().map(|&var| moving.slope(var).unwrap_or(0)).collect(), ..row }
    };
    path.into_iter().zip(&leaf.rows).map(row).collect()
}

/// The outermost two loops that move in different directions of the plane. A line lies across.
fn axes<'a>(rows: &'a [Row<'a>]) -> [Option<&'a Row<'a>>; 2] {
    let mut moving = rows.iter().filter(|row| row.block().is_none() && row.moves());
    let first = moving.next();
    let crosses = |row: &&Row| match (first.map(|outer| &outer.slopes[..]), &row.slopes[..]) {
        (Some([a, b]), [c, d]) => a * d != b * c,
        _ => false,
    };
    moving.find(crosses).map_or([None, first], |second| [first, Some(second)])
}

/// One level of tiles for each direction.
fn blocks<'a>(rows: &'a [Row<'a>]) -> Vec<&'a Row<'a>> {
    rows.iter().filter(|row| row.block().is_some() && row.moves()).unique_by(|row| &row.slopes).collect()
}

impl Row<'_> {
    /// For a tile loop `floor(e / size)`: `e` and `size`. A partition's size is 1.
    fn block(&self) -> Option<(&Affine, i64)> {
        let Atom::Floor(dividend, size) = self.value.as_atom()? else { return None };
        Some((dividend, *size))
    }

    fn moves(&self) -> bool {
        self.slopes.iter().any(|&slope| slope != 0)
    }

    fn manner(&self) -> Option<&'static str> {
        let marks = &self.header.marks;
        let manners = [
            (marks.parallel, "on threads"),
            (marks.pipelined, "in a pipeline"),
            (marks.vectors.is_some(), "in SIMD lanes"),
            (marks.jam.is_some(), "jammed"),
        ];
        manners.into_iter().find_map(|(is_marked, words)| is_marked.then_some(words))
    }
}

/// Rescales the values to 0, 1, 2 and so on, whatever their start and their stride.
fn from_zero(values: Vec<i64>) -> Vec<i64> {
    let least = values.iter().copied().min().unwrap_or(0);
    let stride = values.iter().map(|value| value - least).fold(0, gcd).max(1);
    values.iter().map(|value| (value - least) / stride).collect()
}

/// Each point's wavefront: the length of the longest chain of arrows into its group. None if the groups form a cycle.
fn fronts(groups: &[usize], arrows: &[Arrow]) -> Option<Vec<usize>> {
    let links = arrows.iter().map(|arrow| arrow.ends.map(|end| groups[end])).filter(|[from, to]| from != to);
    let graph = petgraph::graphmap::DiGraphMap::<usize, ()>::from_edges(links.map(|[from, to]| (from, to)));
    let mut levels = vec![0; groups.len()];
    for group in petgraph::algo::toposort(&graph, None).ok()? {
        graph.neighbors(group).for_each(|next| levels[next] = levels[next].max(levels[group] + 1));
    }
    Some(groups.iter().map(|&group| levels[group]).collect())
}
