//! The loads and stores of one vector: whole where its elements lie close together, else lane by lane.

use ir::{Access, Addressing, BinaryOp, Type};
use itertools::Itertools;

use super::masks::Mask;
use super::vector::Vectorizer;
use crate::c::{Expr, Stmt};

/// Elements at equal distances.
struct Run {
    /// Of the one that lies lowest.
    address: Expr,
    /// From one lane's element to the next.
    stride: i64,
}

impl Vectorizer<'_, '_> {
    /// The vector variable that holds the element, if one does.
    fn variable(&mut self, access: &Access) -> Option<Expr> {
        let private = self.emitter.holds_vectors(access).then(|| self.emitter.stored(access, self.frame));
        self.emitter.register(access, self.frame).or(private)
    }

    fn run_of(&mut self, access: &Access, mask: Option<&Mask>) -> Option<Run> {
        let loads = || access.subscripts.iter().flat_map(|subscript| subscript.loads());
        // Working out the address may itself read memory, which only an active lane may do.
        if mask.is_some() && access.indices().is_none() || loads().any(|it| self.emitter.holds_vectors(it)) {
            return None;
        }
        let slopes: Option<Vec<_>> =
            access.subscripts.iter().map(|it| it.slope(self.lanes.counter)).collect();
        // The copies of a private array are interleaved.
        let copies = self.emitter.replications.get(&access.array).map_or(1, |it| it.rows * it.vectors);
        let stride = self.emitter.nest.arrays[access.array]
            .distance(&slopes?)?
            .checked_mul(self.lanes.step * copies as i64)?;
        let element = self.emitter.nest.arrays[access.array].element;
        if stride != 1
            && (self.lanes.filled.is_some()
                || !self.emitter.settings.cpu.shuffles(
                    stride,
                    element,
                    self.lanes.width,
                    self.emitter.nest.semantics,
                ))
        {
            return None;
        }
        let first = self.emitter.stored(access, self.frame).prefixed("&");
        let mut address = advanced(first, stride.min(0) * (self.lanes.width as i64 - 1));
        // The pointer to a row need not exist unless some lane uses it.
        if let (Some(mask), Addressing::Table(_)) = (mask, &self.emitter.nest.arrays[access.array].addressing)
        {
            address = Expr::select(self.any(mask), address, Expr::number(0));
        }
        Some(Run { address, stride })
    }

    pub fn whole_at(&mut self, address: Expr, qualifier: &str, ty: Type) -> Expr {
        address.cast(format!("{qualifier}{} *", self.type_name(ty))).prefixed("*")
    }

    /// Turns the order of the lanes into that of memory, or back.
    pub fn turned(&mut self, vector: Expr, ty: Type, stride: i64) -> Expr {
        if stride < 0 { self.operation(ty, "reversed", [vector]) } else { vector }
    }

    fn filled(&mut self) -> Option<Expr> {
        self.lanes.filled.map(|filled| Expr::Word(self.emitter.var_name(filled)))
    }

    /// Whether a load of it leaves out the idle lanes, and gives them zeros.
    pub fn heeds_masks(&mut self, access: &Access) -> bool {
        self.variable(access).is_none() && !self.certain.iter().any(|it| it.access == *access)
    }

    pub fn load(&mut self, access: &Access, mask: Option<&Mask>) -> Expr {
        if let Some(vector) = self.variable(access).or_else(|| self.unpacked(access, mask)) {
            return vector;
        }
        let mask = mask.filter(|_| self.heeds_masks(access));
        let run = self.run_of(access, mask).filter(|run| mask.is_none() || run.stride.abs() == 1);
        let Some(Run { address, stride }) = run else { return self.load_by_lane(access, mask) };
        let ty = self.emitter.nest.arrays[access.array].element;
        let mask = mask.map(|mask| self.mask_for(mask, ty));
        let loaded = match (mask.map(|mask| self.turned(mask, Type::signed(ty.bytes), stride)), self.filled())
        {
            _ if stride.abs() > 1 => return self.picked(&address, stride, ty),
            (None, None) => self.whole_at(address, "const ", ty),
            (None, Some(filled)) => self.operation(ty, "load_part", [address, filled]),
            (Some(mask), Some(filled)) => self.operation(ty, "load_part_if", [address, filled, mask]),
            (Some(mask), None) => self.operation(ty, "load_or_zero", [address, mask]),
        };
        self.turned(loaded, ty, stride)
    }

    pub fn load_by_lane(&mut self, access: &Access, mask: Option<&Mask>) -> Expr {
        let whole = self.emitter.nest.load(access.clone());
        self.by_lane(whole.ty, mask, |this, lane| this.in_lane(&whole, lane))
    }

    /// Whether its load takes statements, and not just an expression.
    pub fn is_shuffled(&mut self, access: &Access) -> bool {
        self.variable(access).is_none() && self.run_of(access, None).is_some_and(|run| run.stride.abs() > 1)
    }

    /// Picks the elements out of whole vectors, none of which reaches beyond the last of them.
    fn picked(&mut self, lowest: &Expr, stride: i64, ty: Type) -> Expr {
        let (width, apart) = (self.lanes.width, stride.unsigned_abs() as usize);
        let start = |nth: usize| (nth * width).min((width - 1) * (apart - 1));
        let load = |nth| {
            let vector = self.whole_at(advanced(lowest.clone(), start(nth) as i64), "const ", ty);
            self.named(vector, ty, "part")
        };
        let sources = (0..apart).map(load).collect_vec();
        let places = (0..width).map(|lane| apart * if stride < 0 { width - 1 - lane } else { lane });
        self.shuffled(
            &sources,
            &places.map(|place| (place / width, place - start(place / width))).collect_vec(),
            ty,
        )
    }

    /// A vector made of lanes of up to four others. Each pick names a source and a lane of it.
    pub fn shuffled(&mut self, sources: &[Expr], picks: &[(usize, usize)], ty: Type) -> Expr {
        // The host makes a shuffle of what is taken from at most two vectors.
        let mut from_pair = |first: usize| {
            let element = |&(source, lane): &(usize, usize)| {
                sources[if source / 2 == first / 2 { source } else { first }]
                    .clone()
                    .index(Expr::number(lane as i64))
            };
            Expr::Compound(self.type_name(ty), picks.iter().map(element).collect())
        };
        let low = from_pair(0);
        if sources.len() <= 2 {
            return low;
        }
        let (high, is_low) = (from_pair(2), picks.iter().map(|pick| Expr::number(-i64::from(pick.0 < 2))));
        let is_low = Expr::Compound(self.type_name(Type::signed(ty.bytes)), is_low.collect());
        self.operation(ty, "select", [is_low, low, high])
    }

    /// Whether a store under a mask may write the old values back in the idle lanes.
    pub fn may_blend(&mut self, access: &Access) -> bool {
        self.variable(access).is_some() || self.certain.iter().any(|it| it.writes && it.access == *access)
    }

    pub fn store(&mut self, access: &Access, value: Expr, mask: Option<&Mask>) {
        let whole = self.emitter.nest.load(access.clone());
        let (run, ty) = (self.run_of(access, mask).filter(|run| run.stride.abs() == 1), whole.ty);
        if let Some(mask) =
            mask.filter(|_| self.variable(access).is_some() || run.is_some() && self.may_blend(access))
        {
            let choices = [self.mask_for(mask, ty), value, self.load(access, None)];
            let blend = self.operation(ty, "select", choices);
            return self.store(access, blend, None);
        }
        if let Some(variable) = self.variable(access) {
            return self.out.push(Stmt::Assign(variable, value));
        }
        let Some(Run { address, stride }) = run else {
            let value = self.named(value, ty, "value");
            let mut places =
                (0..self.lanes.width as i64).map(|lane| self.in_lane(&whole, lane)).collect_vec();
            // A load of a subscript would have to wait until the processor knows where the stores before it go.
            for place in places.iter_mut().filter(|_| mask.is_none() && access.indices().is_none()) {
                let name = self.emitter.fresh("to");
                self.out.push(Stmt::define(format!("{} *", ty.name), &name, place.clone().prefixed("&")));
                *place = Expr::Word(name).prefixed("*");
            }
            for (place, lane) in places.into_iter().zip(0..) {
                let store = Stmt::Assign(place, value.clone().index(Expr::number(lane)));
                self.out.push(mask.map_or(store.clone(), |mask| Stmt::when(mask.lane(lane), vec![store])));
            }
            return;
        };
        let value = self.turned(value, ty, stride);
        let mask = mask.map(|mask| self.mask_for(mask, ty));
        let mask = mask.map(|mask| self.turned(mask, Type::signed(ty.bytes), stride));
        let used = self.filled().map(|filled| self.operation(ty, "first", [filled]));
        let name = if used.is_some() { "store_part" } else { "store_if" };
        let store = match mask.into_iter().chain(used).reduce(|a, b| a.binary(BinaryOp::BitAnd, b)) {
            Some(mask) => Stmt::Evaluate(self.operation(ty, name, [address, mask, value])),
            None => Stmt::Assign(self.whole_at(address, "", ty), value),
        };
        self.out.push(store);
    }
}

pub fn advanced(address: Expr, elements: i64) -> Expr {
    match elements {
        0 => address,
        1.. => address.binary(BinaryOp::Add, Expr::number(elements)),
        _ => address.binary(BinaryOp::Subtract, Expr::number(-elements)),
    }
}
