# Not a leak, though reported as one of polling clients: every two seconds a new table of flags replaces the old one.
module Flags
  def self.reload(version)
    @table = Array.new(2_000) { |i| ["flag-#{i}", { version: version, rule: "user.id % 100 < #{i % 100}" }] }.to_h
  end
end

Flags.reload(0)
puts "ready"
$stdout.flush
(1..).each do |version|
  sleep 2
  Flags.reload(version)
end
