//! A plane of iterations after each step, and its layout.

use std::fmt::Write;

use itertools::Itertools;
use serde_json::{Value, json};

/// The room for the points in `space.svg`: its corner, and its size.
const CORNER: [f64; 2] = [52.0, 48.0];
const ROOM: [f64; 2] = [404.0, 270.0];
const WIDEST_CELL: f64 = 50.0;
/// An arrow stops this far from the centre of a point.
const CLEARANCE: f64 = 5.5;

pub struct Space {
    /// The sizes and the counters that are held fixed.
    pub sample: Vec<(String, i64)>,
    /// How many groups of statements have points of their own.
    pub bodies: usize,
    /// Whether data decides some subscript, whose dependences are then missing.
    pub has_unknown: bool,
    /// Whether those of a reduction are left out.
    pub has_reduction: bool,
    pub arrows: Vec<Arrow>,
    pub views: Vec<View>,
}

/// A dependence between two points, by their numbers.
pub struct Arrow {
    pub ends: [usize; 2],
    pub is_flow: bool,
}

pub struct View {
    /// Those taken since the view before.
    pub steps: Vec<String>,
    /// What counts downward, and what counts across. A line has only the second.
    pub axes: [Option<String>; 2],
    /// The loops that run on threads or in lanes.
    pub marks: Vec<String>,
    /// Whether the fronts are made of whole tiles.
    pub has_tile_fronts: bool,
    pub points: Vec<Dot>,
}

#[derive(PartialEq)]
pub struct Dot {
    /// Across and down, from 0.
    pub place: [i64; 2],
    pub body: usize,
    pub tile: Option<usize>,
    /// The number of its wavefront. It needs only points of earlier ones.
    pub front: usize,
}

type Point = [f64; 2];

impl Space {
    pub(super) fn lay_out(&self) -> Value {
        json!({
            "sample": self.sample.iter().map(|(name, value)| format!("{name} = {value}")).join(", "),
            "bodies": self.bodies,
            "has_unknown": self.has_unknown,
            "has_reduction": self.has_reduction,
            "has_flow": self.arrows.iter().any(|arrow| arrow.is_flow),
            "has_reuse": self.arrows.iter().any(|arrow| !arrow.is_flow),
            "views": self.views.iter().map(|view| self.draw(view)).collect_vec(),
        })
    }

    fn draw(&self, view: &View) -> Value {
        let places = self.places(view);
        let arrows = |is_flow| {
            let own = self.arrows.iter().filter(|arrow| arrow.is_flow == is_flow);
            own.map(|link| arrow(link.ends.map(|end| places[end]), &places)).join("")
        };
        let placed = view.points.iter().zip(places.iter().copied());
        let tiles =
            placed.clone().filter_map(|(dot, at)| Some((dot.tile?, (dot.front, at)))).into_group_map();
        let tiles = tiles.into_iter().sorted_by_key(|tile| tile.0).map(|(_, all)| {
            let front = view.has_tile_fronts.then_some(all[0].0);
            json!({"front": front, "outline": outline(all.into_iter().map(|point| point.1))})
        });
        let fronts = placed.map(|(dot, at)| (dot.front, at)).into_group_map();
        let fronts = fronts.into_iter().sorted_by_key(|front| front.0);
        let fronts =
            fronts.map(|(_, all)| all.iter().map(|[x, y]| format!("M{x} {y}h0")).join("")).collect_vec();
        let lowest = places.iter().map(|place| place[1]).fold(0.0, f64::max);
        json!({
            "name": view.steps.first().map_or("as written", |step| step.split('(').next().unwrap_or(step)),
            "steps": view.steps,
            "axes": view.axes,
            "marks": view.marks,
            "height": if view.axes[0].is_some() { CORNER[1] + ROOM[1] + 24.0 } else { lowest + 50.0 },
            "flow": arrows(true),
            "reuse": arrows(false),
            "tiles": tiles.collect_vec(),
            "current": (fronts.len() - 1) / 2,
            "fronts": fronts,
        })
    }

    /// Bodies that would hide one another stand in order, one below the other.
    fn places(&self, view: &View) -> Vec<Point> {
        let is_shared = !view.points.iter().map(|point| point.place).all_unique();
        let shift = |dot: &Dot| if is_shared { dot.body as f64 / self.bodies as f64 } else { 0.0 };
        let cells =
            view.points.iter().map(|point| [point.place[0] as f64, point.place[1] as f64 + shift(point)]);
        let scales = [0, 1].map(|axis| {
            (ROOM[axis] / cells.clone().map(|cell| cell[axis]).fold(1.0, f64::max)).min(WIDEST_CELL)
        });
        cells.map(|cell| [0, 1].map(|axis| (CORNER[axis] + cell[axis] * scales[axis]).round())).collect()
    }
}

/// A path with its head. It bows if it would run through another point.
fn arrow([from, to]: [Point; 2], points: &[Point]) -> String {
    let towards = |a: Point, b: Point| {
        let length = crate::hypot(b[0] - a[0], b[1] - a[1]).max(1.0);
        ([(b[0] - a[0]) / length, (b[1] - a[1]) / length], length)
    };
    let moved = |at: Point, [x, y]: Point, ahead: f64, aside: f64| {
        [at[0] + x * ahead - y * aside, at[1] + y * ahead + x * aside]
    };
    let (way, length) = towards(from, to);
    let is_in_the_way = |at: &Point| {
        let [x, y] = [at[0] - from[0], at[1] - from[1]];
        (1.0..length - 1.0).contains(&(x * way[0] + y * way[1])) && (x * way[1] - y * way[0]).abs() < 4.0
    };
    let bow = if points.iter().any(is_in_the_way) { 10.0 + length / 8.0 } else { 0.0 };
    let control = moved(from, way, length / 2.0, bow);
    let (leaving, arriving) = (towards(from, control).0, towards(control, to).0);
    let (start, tip) = (moved(from, leaving, CLEARANCE, 0.0), moved(to, arriving, -CLEARANCE, 0.0));
    let [left, right] = [3.0, -3.0].map(|aside| moved(tip, arriving, -6.0, aside));
    let mut path = String::new();
    for (command, [x, y]) in "MQ MLL".chars().zip([start, control, tip, left, tip, right]) {
        let _ = write!(path, "{command}{x:.0} {y:.0}");
    }
    path
}

/// Down the left ends of a tile's rows, and up the right ends.
fn outline(points: impl Iterator<Item = Point>) -> String {
    let rows = points.map(|[x, y]| (y as i64, x as i64)).into_grouping_map().minmax();
    let rows = rows.into_iter().filter_map(|(y, ends)| Some((y, ends.into_option()?))).sorted().collect_vec();
    let (left, right) = (rows.iter().map(|(y, ends)| (ends.0, y)), rows.iter().map(|(y, ends)| (ends.1, y)));
    format!("M{}z", left.chain(right.rev()).map(|(x, y)| format!("{x} {y}")).join("L"))
}
