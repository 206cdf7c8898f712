# Fills memprof's tables in one of three ways, for as many steps as each line asks.
$stdout.sync = true
KEPT = []

def files(number)
  view = Class.new
  view.class_eval("def render = [+'a', {a: 1}, self.class.new]", "/app/views/tenant_#{number}/show.html.erb", 1)
  view.new.render
end

# Each number takes its own way down.
def stacks(number, depth = 20)
  return KEPT << Object.new if depth.zero?

  if number.odd?
    stacks(number >> 1, depth - 1)
  else
    stacks(number >> 1, depth - 1).itself
  end
end

def sites(number) = KEPT << eval('[Object.new, +"a", {}]', nil, 'sites.rb', number)

puts 'ready'
$stdin.each_line do |line|
  Integer(line).times { send(ARGV[0], _1) }
  puts 'done'
end
