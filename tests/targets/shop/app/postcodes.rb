module Postcodes
  # Stands in for reading a row of a file or a database.
  def self.read(code) = { town: "Town #{code % 500}", boundary: Array.new(200, 0.0) }

  TABLE = (1..15_000).to_h { |code| [code, read(code)] }
  def self.find(code) = TABLE[code]
end
