"""From cells and population statistics to the cell type × stimulation × marker table."""
