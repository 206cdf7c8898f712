# frozen_string_literal: true

# Imports orders and publishes them in several formats, with the libraries that come with Ruby.
#
#   job      does that once, and answers with the CPU nanoseconds that it took
#   collect  a full GC

require 'csv'
require 'erb'
require 'json'
require 'rdoc'
require 'rexml/document'
require 'time'
require 'yaml'

Order = Struct.new(:id, :customer, :placed_at, :cents, :note)

INPUT = CSV.generate do |csv|
  csv << Order.members
  120.times do |id|
    csv << [id, "Customer #{id % 17}", (Time.utc(2026) + (id * 9973)).iso8601, id * 1234 % 50_000,
            "Leave *parcel #{id}* at +gate #{id % 5}+, or see https://example.org/#{id} & call"]
  end
end

PAGE = ERB.new(<<~HTML)
  <orders><% orders.group_by(&:customer).each do |customer, own| %>
    <customer name="<%= ERB::Util.h(customer) %>" total="<%= format('%.2f', own.sum(&:cents) / 100.0) %>">
    <% own.each do |order| %><order on="<%= order.placed_at.strftime('%F') %>"><%= ERB::Util.h(order.note) %></order><% end %>
    </customer><% end %>
  </orders>
HTML

def job
  orders = CSV.parse(INPUT, headers: true).map do |row|
    Order.new(Integer(row['id']), row['customer'], Time.parse(row['placed_at']), Integer(row['cents']), row['note'])
  end
  REXML::Document.new(PAGE.result(binding)).root.elements.map { |customer| customer.attributes['total'] }
  RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(orders.first(30).map(&:note).join("\n\n"))
  YAML.safe_load(JSON.parse(JSON.generate(orders.first(40).map(&:to_h))).to_yaml)
end

def cpu_nanoseconds
  started = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :nanosecond)
  yield
  Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :nanosecond) - started
end

$stdout.sync = true
puts 'ready'
$stdin.each_line(chomp: true) { |verb| puts(cpu_nanoseconds { verb == 'job' ? job : GC.start }) }
