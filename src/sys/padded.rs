//! An array that any `u16` can index, with padding after it. So hot loops read and write whole vectors
//! in it with no bounds check. It belongs in [pages](super::pages::Pages), of which only those that
//! are touched cost anything.

use std::ops::{Deref, DerefMut};

use bytemuck::Zeroable;

use super::slices::{leading, leading_mut};

const LEN: usize = (1 << 16) + 128;

#[derive(Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Padded<T>([T; LEN]);

impl<T: Copy> Padded<T> {
    /// The `N` items from `start` on.
    #[inline(always)]
    pub fn at<const N: usize>(&self, start: u16) -> &[T; N] {
        leading(&self.0[start.into()..])
    }

    #[inline(always)]
    pub fn at_mut<const N: usize>(&mut self, start: u16) -> &mut [T; N] {
        leading_mut(&mut self.0[start.into()..])
    }

    /// Copies `count` items of `source` to `to`, and returns where they end. Like
    /// [`copy_in_steps`](super::slices::copy_in_steps), it may write up to a step past them.
    #[inline(always)]
    pub fn copy<const STEP: usize>(
        &mut self,
        to: u16,
        source: &Self,
        from: u16,
        count: u16,
    ) -> u16 {
        *self.at_mut::<STEP>(to) = *source.at(from);
        let mut done = STEP as u16;
        while done < count {
            *self.at_mut::<STEP>(to + done) = *source.at(from + done);
            done += STEP as u16;
        }
        to + count
    }
}

impl<T> Deref for Padded<T> {
    type Target = [T; LEN];

    #[inline(always)]
    fn deref(&self) -> &[T; LEN] {
        &self.0
    }
}

impl<T> DerefMut for Padded<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T; LEN] {
        &mut self.0
    }
}
