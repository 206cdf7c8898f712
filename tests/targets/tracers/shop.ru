require 'sqlite3'

# Each endpoint gives up the GVL part way, so that requests overlap.
make = lambda do |count|
  4.times do
    (count / 4).times { Object.new }
    sleep 0.001
  end
end

# Work that is done after the response has gone out.
Farewell = Struct.new(:work) do
  def each = yield('bye')
  def close = work.call
end

HOARD = []

run(lambda do |env|
  body = ['ok']
  case env['PATH_INFO']
  when %r{\A/items/\d+\z} then make.call(5000)
  when '/cart' then env['rack.input'].read && make.call(20_000)
  when '/leave' then body = Farewell.new(-> { make.call(10_000) })
  when '/slow' then sleep 0.05
  when '/export' then 'x' * Integer(env['QUERY_STRING'])
  when '/hoard' then HOARD << ('x' * 10_000_000)
  when '/collect' then GC.start
  when '/search'
    # The gem adds a fourth query, for the encoding.
    SQLite3::Database.new(':memory:') { |database| 3.times { database.execute('select 1') } }
    make.call(8000)
  end
  [200, { 'Content-Length' => body.is_a?(Array) ? '2' : '3' }, body]
end)
