"""Published predictors of antibody responses, as the CMI-PB paper adapted them."""
