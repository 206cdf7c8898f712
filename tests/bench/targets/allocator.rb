# frozen_string_literal: true

# Allocates on command, 60 frames deep, and answers with the CPU nanoseconds that each object took.
#
#   churn COUNT   objects that die at once
#   retain COUNT  objects that stay alive
#   malloc SIZE COUNT  Strings that each take a block of that size, and die at once
#   collect       a full GC
#   load|start|stop PEER

require_relative 'peers'

DEPTH = 60
RETAINED = []

def cpu_nanoseconds
  Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :nanosecond)
end

# Goes down through methods, C iterators and blocks, as an application's stack does.
def at_depth(&work)
  return yield if caller_locations(0).size >= DEPTH - 5 # The loop itself adds the rest.

  1.times { return at_depth(&work) }
end

def nanoseconds_each(count)
  at_depth do
    started = cpu_nanoseconds
    yield
    (cpu_nanoseconds - started).fdiv(count)
  end
end

def churn(count)
  nanoseconds_each(count) { count.times { Object.new } }
end

def retain(count)
  nanoseconds_each(count) { count.times { RETAINED << Object.new } }
end

def call_malloc(size, count)
  nanoseconds_each(count) { count.times { ' ' * size } }
end

$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  verb, argument, count = line.split
  puts case verb
       when 'churn' then churn(Integer(argument))
       when 'retain' then retain(Integer(argument))
       when 'malloc' then call_malloc(Integer(argument), Integer(count))
       when 'collect' then GC.start
       else Peers.command(verb, argument)
       end
end
