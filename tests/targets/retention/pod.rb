# Holds 30 MB and leaks a little. A line of input starts a sudden balloon of 800 MB.
$stdout.sync = true
BASE = Array.new(30) { 'b' * 1_000_000 }
LOG = []
def churn = 500.times.map { |n| "churn #{n}" }
def audit = LOG << 'a' * 1000
def thumbnail = Array.new(40) { 't' * 20_000_000 } # @thumbnail

puts 'ready'
loop do
  churn
  audit
  thumbnail if IO.select([$stdin], nil, nil, 0.1)
end
