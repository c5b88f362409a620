"""Several analyses of one data set, written down in a TOML file and run into one technical report."""

from bayespsych.keywords import check_exports
from bayespsych.recipes.recipe import Recipe, read_recipe
from bayespsych.recipes.runner import RecipeRun, run_recipe

__all__ = ["Recipe", "RecipeRun", "read_recipe", "run_recipe"]

check_exports(__name__)
