"""The methods that `compare` sets beside the iEN. `methods.METHODS` lists them."""
