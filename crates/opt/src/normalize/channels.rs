//! Merges a loop over pixels with the loop over their interleaved channels, where all channels are treated alike.
//!
//! `image[3 * x + c]` then has unit stride.

use ir::{Affine, ArrayKind, Condition, Expr, Loop, Nest, Node, walk, walk_mut};

/// More than so many fill a vector by themselves.
const MAX_CHANNELS: i64 = 7;

pub fn merge_channels(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    walk_mut(&mut body, &mut |node| {
        if let Node::Loop(pixels) = node
            && let Some(merged) = merged(nest, pixels)
        {
            let inner = walk(&pixels.body).find_map(|node| node.as_loop().map(|it| it.counter));
            for array in nest.arrays.ids() {
                if let ArrayKind::Private { counters } = &mut nest.arrays[array].kind {
                    counters.retain(|&it| Some(it) != inner);
                }
            }
            *pixels = merged;
        }
    });
    nest.body = body;
}

fn merged(nest: &Nest, pixels: &Loop) -> Option<Loop> {
    let [Node::Loop(channels)] = &pixels.body[..] else { return None };
    let is_plain = |it: &Loop| {
        it.step == 1
            && !it.is_irregular()
            && it.bounds().1.conjuncts().iter().all(|part| part.mentions(it.counter))
            && nest.result_of(it.counter).is_none()
    };
    let count = channels.trips()?.as_constant().filter(|count| (2..=MAX_CHANNELS).contains(count))?;
    if !is_plain(pixels) || !is_plain(channels) || channels.bounds().0.as_constant() != Some(0) {
        return None;
    }
    // The pixel's counter now counts elements. If it stood only in `count * pixel + channel`, the other one cancels.
    let (element, pixel) = (pixels.counter, channels.counter);
    let renamed = |var| match var {
        _ if var == pixels.counter => Some(pixel.into()),
        _ if var == channels.counter => Some(Affine::from(element) - Affine::from(pixel) * count),
        _ => None,
    };
    let mut body = channels.body.clone();
    walk_mut(&mut body, &mut |node| {
        node.inputs_mut().into_iter().for_each(|input| input.substitute(&renamed));
        node.rewrite_accesses(&mut |access| {
            let counters = nest.arrays[access.array].private_counters().unwrap_or_default();
            if let Some(place) = counters.iter().position(|&it| it == channels.counter) {
                access.subscripts.splice(place - 1..=place, [Expr::index(element)]);
            }
        });
    });
    let is_free_of_pixel = walk(&body).flat_map(Node::inputs).all(|input| !input.mentions(pixel));
    let condition = Condition::less(element, (pixels.limit()? + 1) * count);
    is_free_of_pixel.then(|| Loop {
        start: Expr::index(pixels.bounds().0.clone() * count),
        condition: Expr::test(condition),
        body,
        ..pixels.header()
    })
}
