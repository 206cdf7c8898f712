# Stands in for a table of a database.
Order = Struct.new(:id, :note) do
  def self.find(id) = new(id, 'fragile ' * 250)
  def self.find_each = (1..20_000).lazy.map { |id| find(id) }
  def self.all = find_each.to_a
  def self.first(count) = find_each.first(count)

  def to_csv = "#{id},#{note}\n"
end
