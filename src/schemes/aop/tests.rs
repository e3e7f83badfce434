//! Algorithms 1 and 2, alone and in whole simulations.
