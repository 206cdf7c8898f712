WIDGETS = Array.new(40_000) { Object.new }
